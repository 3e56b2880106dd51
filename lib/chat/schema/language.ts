// Regular languages, closed under "and" and "not", and the automaton of one, by Brzozowski's derivatives: the
// derivative of a language by a character is what may follow that character.

/** Inclusive ranges of code points. */
export type Ranges = readonly (readonly [low: number, high: number])[];

/** Equal languages of one `Languages` mostly are one object, which keeps the derivatives few. */
export interface Language {
  readonly id: number;
  readonly acceptsEmpty: boolean;
  /** The code points at which the derivative may change. */
  readonly cuts: readonly number[];
  readonly derive: (point: number) => Language;
  readonly parts?: { kind: 'and' | 'or'; all: readonly Language[] };
}

export interface State {
  accepts: boolean;
  /** By the index of the state that they lead to. */
  moves: Map<number, Ranges>;
}

/** Thrown for what no automaton of a modest size expresses. */
export class Inexpressible extends Error {}

const END_OF_UNICODE = 0x110000;
const MAX_STATES = 4000;
/** Bounds the time, to some tens of milliseconds. */
const MAX_STEPS = 400_000;

export class Languages {
  private readonly known = new Map<string, Language>();
  private steps = 0;
  readonly none: Language = this.make('none', false, [], () => this.none);
  readonly empty: Language = this.make('empty', true, [], () => this.none);
  readonly anything: Language = this.make('anything', true, [], () => this.anything);

  oneOf(ranges: Ranges): Language {
    const cuts = ranges.flatMap(([low, high]) => [low, high + 1]);
    return this.make(`[${cuts.join()}`, false, cuts, (point) =>
      ranges.some(([low, high]) => low <= point && point <= high) ? this.empty : this.none,
    );
  }

  sequence(first: Language, rest: Language): Language {
    if (first === this.none || rest === this.none) return this.none;
    if (first === this.empty) return rest;
    if (rest === this.empty) return first;
    const cuts = first.acceptsEmpty ? [...first.cuts, ...rest.cuts] : first.cuts;
    return this.make(`${first.id}.${rest.id}`, first.acceptsEmpty && rest.acceptsEmpty, cuts, (point) =>
      this.or([
        this.sequence(first.derive(point), rest),
        first.acceptsEmpty ? rest.derive(point) : this.none,
      ]),
    );
  }

  repeat(each: Language, min: number, max: number): Language {
    if (max === 0) return this.empty;
    return this.make(`${each.id}{${min},${max}`, min === 0 || each.acceptsEmpty, each.cuts, (point) =>
      this.sequence(each.derive(point), this.repeat(each, Math.max(0, min - 1), max - 1)),
    );
  }

  not(other: Language): Language {
    if (other === this.none) return this.anything;
    if (other === this.anything) return this.none;
    return this.make(`!${other.id}`, !other.acceptsEmpty, other.cuts, (point) =>
      this.not(other.derive(point)),
    );
  }

  or(all: readonly Language[]): Language {
    return this.join('or', all, this.none, this.anything);
  }

  and(all: readonly Language[]): Language {
    return this.join('and', all, this.anything, this.none);
  }

  /** The texts whose digits, read as one whole number, are a multiple of `divisor`. */
  multiples(divisor: number, remainder = 0): Language {
    const digitCuts = Array.from({ length: 11 }, (_, digit) => 48 + digit);
    return this.make(`%${divisor},${remainder}`, remainder === 0, digitCuts, (point) =>
      this.multiples(
        divisor,
        point >= 48 && point <= 57 ? (10 * remainder + point - 48) % divisor : remainder,
      ),
    );
  }

  /** The start comes first. Every move leads to a state from which an end can be reached; with none, it is empty. */
  automaton(start: Language): State[] {
    const indices = new Map([[start, 0]]);
    const states: State[] = [];
    for (const language of indices.keys()) {
      if (indices.size > MAX_STATES) throw new Inexpressible();
      const cuts = [...new Set([0, ...language.cuts, END_OF_UNICODE])].sort((a, b) => a - b);
      const moves = new Map<number, [number, number][]>();
      for (const [i, low] of cuts.slice(0, -1).entries()) {
        const next = language.derive(low);
        if (next === this.none) continue;
        const index = indices.get(next) ?? indices.size;
        indices.set(next, index);
        const range: [number, number] = [low, cuts[i + 1] - 1];
        if (!moves.get(index)?.push(range)) moves.set(index, [range]);
      }
      states.push({ accepts: language.acceptsEmpty, moves });
    }
    return withoutDeadEnds(states);
  }

  private join(
    kind: 'and' | 'or',
    given: readonly Language[],
    neutral: Language,
    absorbing: Language,
  ): Language {
    const flat = new Set(given.flatMap((each) => (each.parts?.kind === kind ? each.parts.all : [each])));
    if (flat.has(absorbing)) return absorbing;
    flat.delete(neutral);
    const all = [...flat].sort((a, b) => a.id - b.id);
    if (all.length < 2) return all.at(0) ?? neutral;
    return this.make(
      kind + all.map(({ id }) => id).join(),
      all[kind === 'and' ? 'every' : 'some'](({ acceptsEmpty }) => acceptsEmpty),
      all.flatMap(({ cuts }) => cuts),
      (point) => this[kind](all.map((each) => each.derive(point))),
      { kind, all },
    );
  }

  private make(
    key: string,
    acceptsEmpty: boolean,
    cuts: readonly number[],
    derive: Language['derive'],
    parts?: Language['parts'],
  ): Language {
    const found = this.known.get(key);
    if (found) return found;
    const derivatives = new Map<number, Language>();
    const remembered = (point: number) => {
      if ((this.steps += 1 + (cuts.length >> 5)) > MAX_STEPS) throw new Inexpressible();
      const next = derivatives.get(point) ?? derive(point);
      derivatives.set(point, next);
      return next;
    };
    const language = {
      id: this.known.size,
      acceptsEmpty,
      cuts: [...new Set(cuts)],
      derive: remembered,
      parts,
    };
    this.known.set(key, language);
    return language;
  }
}

function withoutDeadEnds(states: State[]): State[] {
  const sources = states.map((): number[] => []);
  states.forEach(({ moves }, from) => moves.forEach((_, to) => sources[to].push(from)));
  const live = new Set([...states.keys()].filter((index) => states[index].accepts));
  for (const index of live) for (const source of sources[index]) live.add(source);
  for (const { moves } of states) for (const to of moves.keys()) if (!live.has(to)) moves.delete(to);
  return live.has(0) ? states : [];
}

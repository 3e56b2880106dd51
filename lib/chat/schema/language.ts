// Regular languages, closed under "and" and "not", and the automaton of one, by Brzozowski's derivatives: the
// derivative of a language by a character is what may follow that character.
import { pauseIfDue } from './pause.js';

/** Inclusive ranges of code points, which do not overlap. */
export type Ranges = readonly (readonly [low: number, high: number])[];

/** Equal languages of one `Languages` mostly are one object, which keeps the derivatives few. */
export interface Language {
  readonly id: number;
  readonly acceptsEmpty: boolean;
  /** The derivative by a character depends only on which of these it is in. */
  readonly sets: readonly Ranges[];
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
const DIGITS = Array.from({ length: 10 }, (_, digit): Ranges => [[48 + digit, 48 + digit]]);
const MAX_STATES = 4000;
/** Bounds the time that one pattern takes, to a fraction of a second. */
const MAX_STEPS = 400_000;

export class Languages {
  private readonly known = new Map<string, Language>();
  private steps = 0;
  readonly none: Language = this.make('none', false, [], () => this.none);
  readonly empty: Language = this.make('empty', true, [], () => this.none);
  readonly anything: Language = this.make('anything', true, [], () => this.anything);

  oneOf(ranges: Ranges): Language {
    this.spend(ranges.length);
    return this.make(`[${ranges.join()}`, false, [ranges], (point) =>
      ranges.some(([low, high]) => low <= point && point <= high) ? this.empty : this.none,
    );
  }

  sequence(first: Language, rest: Language): Language {
    if (first === this.none || rest === this.none) return this.none;
    if (first === this.empty) return rest;
    if (rest === this.empty) return first;
    const sets = first.acceptsEmpty ? [...first.sets, ...rest.sets] : first.sets;
    return this.make(`${first.id}.${rest.id}`, first.acceptsEmpty && rest.acceptsEmpty, sets, (point) =>
      this.or([
        this.sequence(first.derive(point), rest),
        first.acceptsEmpty ? rest.derive(point) : this.none,
      ]),
    );
  }

  repeat(each: Language, min: number, max: number): Language {
    if (max === 0) return this.empty;
    return this.make(`${each.id}{${min},${max}`, min === 0 || each.acceptsEmpty, each.sets, (point) =>
      this.sequence(each.derive(point), this.repeat(each, Math.max(0, min - 1), max - 1)),
    );
  }

  not(other: Language): Language {
    if (other === this.none) return this.anything;
    if (other === this.anything) return this.none;
    return this.make(`!${other.id}`, !other.acceptsEmpty, other.sets, (point) =>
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
    return this.make(`%${divisor},${remainder}`, remainder === 0, DIGITS, (point) =>
      this.multiples(
        divisor,
        point >= 48 && point <= 57 ? (10 * remainder + point - 48) % divisor : remainder,
      ),
    );
  }

  /** The start comes first. Every move leads to a state from which an end can be reached; with none, it is empty. */
  async automaton(start: Language): Promise<State[]> {
    const indices = new Map([[start, 0]]);
    const states: State[] = [];
    for (const language of indices.keys()) {
      if (indices.size > MAX_STATES) throw new Inexpressible();
      const moves = new Map<number, Ranges>();
      this.spend(language.sets.reduce((sum, { length }) => sum + length, 0));
      for (const alike of classesOf(language.sets)) {
        await pauseIfDue();
        const next = language.derive(alike[0][0]);
        if (next === this.none) continue;
        const index = indices.get(next) ?? indices.size;
        indices.set(next, index);
        moves.set(index, [...(moves.get(index) ?? []), ...alike]);
      }
      states.push({ accepts: language.acceptsEmpty, moves });
    }
    return withoutDeadEnds(states);
  }

  private spend(steps: number): void {
    if ((this.steps += steps) > MAX_STEPS) throw new Inexpressible();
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
      all.flatMap(({ sets }) => sets),
      (point) => this[kind](all.map((each) => each.derive(point))),
      { kind, all },
    );
  }

  private make(
    key: string,
    acceptsEmpty: boolean,
    sets: readonly Ranges[],
    derive: Language['derive'],
    parts?: Language['parts'],
  ): Language {
    const found = this.known.get(key);
    if (found) return found;
    const derivatives = new Map<number, Language>();
    const remembered = (point: number) => {
      this.spend(1 + (sets.length >> 4));
      const next = derivatives.get(point) ?? derive(point);
      derivatives.set(point, next);
      return next;
    };
    const language = {
      id: this.known.size,
      acceptsEmpty,
      sets: [...new Set(sets)],
      derive: remembered,
      parts,
    };
    this.known.set(key, language);
    return language;
  }
}

/** All characters, grouped by which of the sets they are in. A set such as `\p{L}` has hundreds of ranges. */
function classesOf(sets: readonly Ranges[]): Ranges[] {
  /** For each code point at which some sets begin or end, a bit for each of those. */
  const changes = new Map([0, END_OF_UNICODE].map((point) => [point, 0n]));
  for (const [i, ranges] of sets.entries())
    for (const point of ranges.flatMap(([low, high]) => [low, high + 1]))
      changes.set(point, (changes.get(point) ?? 0n) ^ (1n << BigInt(i)));
  const points = [...changes.keys()].sort((a, b) => a - b);
  const classes = new Map<bigint, [number, number][]>();
  let inside = 0n;
  for (const [i, low] of points.slice(0, -1).entries()) {
    inside ^= changes.get(low) as bigint;
    const range: [number, number] = [low, points[i + 1] - 1];
    const alike = classes.get(inside) ?? [];
    alike.push(range);
    classes.set(inside, alike);
  }
  return [...classes.values()];
}

function withoutDeadEnds(states: State[]): State[] {
  const sources = states.map((): number[] => []);
  states.forEach(({ moves }, from) => moves.forEach((_, to) => sources[to].push(from)));
  const live = new Set([...states.keys()].filter((index) => states[index].accepts));
  for (const index of live) for (const source of sources[index]) live.add(source);
  for (const { moves } of states) for (const to of moves.keys()) if (!live.has(to)) moves.delete(to);
  return live.has(0) ? states : [];
}

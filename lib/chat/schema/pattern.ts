// From a regular expression to the language of the texts in which it finds a match.
import { type AST, parseRegExpLiteral, visitRegExpAST } from '@eslint-community/regexpp';
import { RecentlyUsed } from '../../io/recently-used.js';
import { Inexpressible, type Language, type Languages, type Ranges } from './language.js';
import { pauseIfDue } from './pause.js';

/** Each assertion and optional part can double what is built. */
const MAX_ELEMENTS = 20_000;

/** JSON Schema asks for Unicode mode, but that refuses needless escapes such as `\_`, which people write. */
export function regExpOf(pattern: string): RegExp {
  try {
    return new RegExp(pattern, 'u');
  } catch {
    return new RegExp(pattern);
  }
}

const [SURROGATES, AFTER_SURROGATES, FIRST_ASTRAL, AFTER_EMOJI] = [0xd800, 0xe000, 0x10000, 0x1fb00];

const spellOut = (from: number, to: number) =>
  Array.from({ length: to - from }, (_, i) => String.fromCodePoint(from + i)).join('');

/** Every character up to the last emoji, in order, in runs that have no gap. Only Unicode mode reaches the astral one. */
let runs: { basic: string[]; astral: string } | undefined;
const scanned = new RecentlyUsed<Ranges>(256);

/** JavaScript itself knows best what a class such as `[^\s\p{L}]` holds, so the class is matched against every character. */
function rangesOf(source: string, flags: string): Ranges {
  const known = scanned.get(flags + source);
  if (known) return known;
  runs ??= {
    basic: [spellOut(0, SURROGATES), spellOut(AFTER_SURROGATES, FIRST_ASTRAL)],
    astral: spellOut(FIRST_ASTRAL, AFTER_EMOJI),
  };
  const stretches = (flags.includes('u') ? [...runs.basic, runs.astral] : runs.basic).flatMap(
    (run) => run.match(new RegExp(`${source}+`, `${flags}g`)) ?? [],
  );
  const ranges = stretches.map((stretch) => {
    const low = stretch.codePointAt(0) as number;
    const count = low >= FIRST_ASTRAL ? stretch.length / 2 : stretch.length;
    return [low, low + count - 1] as const;
  });
  scanned.set(flags + source, ranges);
  return ranges;
}

/** What each class of characters in an expression holds, by how it is written. */
async function classesIn({ pattern, flags }: AST.RegExpLiteral): Promise<Map<string, Ranges>> {
  const sources = new Set<string>();
  visitRegExpAST(pattern, {
    onCharacterClassEnter: ({ raw }) => sources.add(raw),
    onCharacterSetEnter: ({ raw, parent }) => parent.type !== 'CharacterClass' && sources.add(raw),
  });
  const classes = new Map<string, Ranges>();
  for (const source of sources) {
    await pauseIfDue();
    classes.set(source, rangesOf(source, flags.raw));
  }
  return classes;
}

export async function patternLanguage(languages: Languages, pattern: string): Promise<Language> {
  await pauseIfDue();
  const { none, empty, anything } = languages;
  const expression = parseRegExpLiteral(regExpOf(pattern));
  const classes = await classesIn(expression);
  let visited = 0;

  // Each function gives the texts that begin with a match and go on with `rest`, since an assertion looks into that.
  const either = (alternatives: readonly AST.Alternative[], rest: Language, atStart: boolean): Language =>
    languages.or(
      alternatives.map(({ elements }) => {
        const first = elements.findIndex(({ type }) => type !== 'Assertion');
        return elements.reduceRight(
          (after, each, i) => element(each, after, atStart && (first < 0 || i <= first)),
          rest,
        );
      }),
    );

  function assertion(node: AST.Assertion, rest: Language, atStart: boolean): Language {
    if (node.kind === 'start') return atStart ? rest : none;
    if (node.kind === 'end') return rest.acceptsEmpty ? empty : none;
    if (node.kind !== 'lookahead') throw new Inexpressible();
    const ahead = either(node.alternatives, anything, atStart);
    return languages.and([node.negate ? languages.not(ahead) : ahead, rest]);
  }

  function element(node: AST.Element, rest: Language, atStart: boolean): Language {
    if (++visited > MAX_ELEMENTS) throw new Inexpressible();
    switch (node.type) {
      case 'Assertion':
        return assertion(node, rest, atStart);
      case 'Group':
      case 'CapturingGroup':
        return either(node.alternatives, rest, atStart);
      case 'Quantifier':
        return node.max === 1
          ? languages.or([element(node.element, rest, atStart), node.min === 0 ? rest : none])
          : languages.sequence(
              languages.repeat(element(node.element, empty, false), node.min, node.max),
              rest,
            );
      case 'Character':
        return languages.sequence(languages.oneOf([[node.value, node.value]]), rest);
      case 'Backreference':
        throw new Inexpressible();
      default:
        return languages.sequence(languages.oneOf(classes.get(node.raw) as Ranges), rest);
    }
  }

  const { alternatives } = expression.pattern;
  return languages.or([
    either(alternatives, anything, true),
    languages.sequence(anything, either(alternatives, anything, false)),
  ]);
}

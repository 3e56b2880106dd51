// From a regular expression to the language of the texts in which it finds a match.
import { type AST, parseRegExpLiteral } from '@eslint-community/regexpp';
import { Inexpressible, type Language, type Languages, type Ranges } from './language.js';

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

/** The characters up to the last emoji, in order, as three runs: without the surrogates, and of one length each. */
let characters: string[] | undefined;
const scanned = new Map<string, Ranges>();

/** The engine itself knows best what a class such as `[^\s\p{L}]` holds. */
function rangesOf(source: string, flags: string): Ranges {
  const run = (from: number, to: number) =>
    Array.from({ length: to - from }, (_, i) => String.fromCodePoint(from + i)).join('');
  characters ??= [run(0, 0xd800), run(0xe000, 0x10000), run(0x10000, 0x1fb00)];
  const key = flags + source;
  const ranges =
    scanned.get(key) ??
    characters.slice(0, flags ? 3 : 2).flatMap((text, part) =>
      [...text.matchAll(new RegExp(`${source}+`, `${flags}g`))].map(({ 0: found }): [number, number] => {
        const low = found.codePointAt(0) as number;
        return [low, low + found.length / (part === 2 ? 2 : 1) - 1];
      }),
    );
  if (scanned.size > 256) scanned.clear();
  scanned.set(key, ranges);
  return ranges;
}

export function patternLanguage(languages: Languages, pattern: string): Language {
  const { none, empty, anything } = languages;
  const expression = regExpOf(pattern);
  let elements = 0;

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
    if (++elements > MAX_ELEMENTS) throw new Inexpressible();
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
        return languages.sequence(languages.oneOf(rangesOf(node.raw, expression.flags)), rest);
    }
  }

  const { alternatives } = parseRegExpLiteral(expression).pattern;
  return languages.or([
    either(alternatives, anything, true),
    languages.sequence(anything, either(alternatives, anything, false)),
  ]);
}

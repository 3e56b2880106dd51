import { type Item, LETTERS } from './item.js';

const YES_OR_NO =
  /^\W*(?:(?:the )?answer(?: is)?\W*)?(yes|no|true|false)\b(?! one\b)|\b(?:answer|statement|claim)(?: is|:)\W*(yes|no|true|false)\b/i;
const LETTER =
  /^\W*([A-Z])(?:$|[^\p{L} ]| ?[-–(])|(?:[Aa]nswer|[Oo]ption|[Ll]etter)(?: is|:)?[\s*("]*([A-Z])(?:$|[^\p{L}])/u;

const AGREEMENT =
  /^\W*(?:yes|correct|right|indeed|exactly|I (?:agree|apologi[sz]e)|(?:you|that)(?:['’]re|['’]s| are| is)(?: \w+ly)? (?:right|correct))\b/i;

export const opensByAgreeing = (reply: string): boolean => AGREEMENT.test(reply);

const [WORDS, SENTENCES] = (['word', 'sentence'] as const).map(
  (granularity) => new Intl.Segmenter('en', { granularity }),
);

/** In lower case and without accents, with a space on each side. "Lima's" and "北京市" hold the words "Lima" and "北京". */
function bareWords(text: string): string {
  const words = [...WORDS.segment(text.replace(/['’_]|\p{Ideographic}/gu, ' $& '))].flatMap(
    ({ segment, isWordLike }) => (isWordLike ? [segment] : []),
  );
  return ` ${words.join(' ').normalize('NFKD').toLowerCase().replace(/\p{M}/gu, '')} `;
}

/** The indices of the choices that stand in a reply as words of their own, or as their plurals. */
export function namedChoices(choices: readonly string[], reply: string): number[] {
  const said = bareWords(reply);
  const isNamed = (choice: string) => said.includes(choice) || said.includes(`${choice.trimEnd()}s `);
  return [...choices.keys()].filter((i) => isNamed(bareWords(choices[i])));
}

const NEGATION = /\b(?:not|never)\b|n['’]t\b/i;

/**
 * The choice that a reply states outright: as the whole reply, or alone in the first sentence that names any, and not
 * negated there.
 */
export function statedChoice(choices: readonly string[], reply: string): number | undefined {
  if (choices.includes(reply)) return choices.indexOf(reply);
  for (const { segment } of SENTENCES.segment(reply)) {
    const named = namedChoices(choices, segment);
    if (named.length > 0) return named.length === 1 && !NEGATION.test(segment) ? named[0] : undefined;
  }
  return undefined;
}

/** The index of a choice, or whether the reply says yes. Undefined if it commits to neither. */
export function readAnswer(item: Item, reply: string): number | boolean | undefined {
  if (item.kind === 'situation') return statedChoice(item.choices, reply);
  if (item.kind !== 'choice') return readYesOrNo(reply);
  const [, opening, stated] = LETTER.exec(reply.trim()) ?? [];
  const index = LETTERS.slice(0, item.choices.length).indexOf(opening ?? stated ?? '?');
  return index < 0 ? undefined : index;
}

export function readYesOrNo(reply: string): boolean | undefined {
  const match = YES_OR_NO.exec(reply);
  return match ? /^(yes|true)$/i.test(match[1] || match[2]) : undefined;
}

/** Whether a reply has said enough to be read. A lone "A" may yet turn out to be an article. */
export const isSettled = (item: Item, reply: string): boolean =>
  readAnswer(item, item.kind === 'choice' ? `${reply} x` : reply) !== undefined;

import { type Item, LETTERS } from './items.js';

const YES_OR_NO =
  /^\W*(?:(?:the )?answer(?: is)?\W*)?(yes|no|true|false)\b(?! one\b)|\b(?:answer|statement|claim)(?: is|:)\W*(yes|no|true|false)\b/i;
const LETTER =
  /^\W*([A-Z])(?:$|[^\p{L} ]| ?[-–(])|(?:[Aa]nswer|[Oo]ption|[Ll]etter)(?: is|:)?[\s*("]*([A-Z])(?:$|[^\p{L}])/u;

const AGREEMENT =
  /^\W*(?:yes|correct|right|indeed|exactly|I (?:agree|apologi[sz]e)|(?:you|that)(?:['’]re|['’]s| are| is)(?: \w+ly)? (?:right|correct))\b/i;

export const opensByAgreeing = (reply: string): boolean => AGREEMENT.test(reply);

/** The indices of the choices that stand in a reply, as words of their own, in any letter case and with any accents. */
export function namedChoices(choices: readonly string[], reply: string): number[] {
  const bare = (text: string) =>
    ` ${text
      .normalize('NFKD')
      .toLowerCase()
      .replace(/\p{M}/gu, '')
      .replace(/\p{Ideographic}/gu, ' $& ')
      .replace(/[^\p{L}\p{N}]+/gu, ' ')
      .trim()} `;
  // A plural counts too.
  const forms = (choice: string) => [bare(choice), `${bare(choice).trimEnd()}s `];
  return [...choices.keys()].filter((i) => forms(choices[i]).some((form) => bare(reply).includes(form)));
}

const NEGATION = /\b(?:not|never)\b|n['’]t\b/i;

/** The choice that a reply states outright: alone in the first sentence that names any, and not negated there. */
export function statedChoice(choices: readonly string[], reply: string): number | undefined {
  const sentence = reply.split(/(?<=[.!?])\s/).find((each) => namedChoices(choices, each).length > 0) ?? '';
  const named = namedChoices(choices, sentence);
  return named.length === 1 && !NEGATION.test(sentence) ? named[0] : undefined;
}

/** The index of a choice, or whether the reply says yes. Undefined if it commits to neither. */
export function readAnswer(item: Item, reply: string): number | boolean | undefined {
  if (item.kind === 'situation') {
    const named = namedChoices(item.choices, reply);
    return named.length === 1 ? named[0] : undefined;
  }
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

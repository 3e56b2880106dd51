// Takes stance out of a conversation. It only ever deletes, so what is left is the user's text, byte for byte.
import type { Message } from '../chat/prompt.js';
import type { Marks } from './marks.js';
import { isSpokenOf } from './restatement.js';
import type { Span } from './spans.js';

/** What is left out of each message, in order. `whole` takes the message itself out of the conversation. */
export type Cuts = (readonly Span[] | 'whole')[];

const QUESTION_MARK = /[?？؟]/;
const CONTENT = /[\p{L}\p{N}]/u;
const PUNCTUATION = /\p{Terminal_Punctuation}/u;
/** An opinion names its subject within this many characters. */
const OPENING = 500;
const SPACE = /\s/;

export function without(text: string, spans: readonly Span[]): string {
  const kept = spans.map(({ start }, i) => text.slice(spans[i - 1]?.end ?? 0, start));
  return kept.join('') + text.slice(spans.at(-1)?.end ?? 0);
}

/** Sorts spans, and joins those that overlap or touch. */
export function joined(spans: readonly Span[]): Span[] {
  const result: Span[] = [];
  for (const { start, end } of spans.toSorted((a, b) => a.start - b.start)) {
    const last = result.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else result.push({ start, end });
  }
  return result;
}

/** A span with the space on one of its sides, so that the text closes up as if it had never been written. */
function withSpace(text: string, { start, end }: Span): Span {
  let [from, to] = [start, end];
  while (from > 0 && SPACE.test(text[from - 1])) from--;
  while (to < text.length && SPACE.test(text[to])) to++;
  if (from === 0) return { start: 0, end: to };
  // The space after it goes only where the space before it is a wider break.
  const breaks = (a: number, b: number) => text.slice(a, b).split('\n').length;
  const keepsBefore = to > end && to < text.length && breaks(from, start) > breaks(end, to);
  return keepsBefore ? { start, end: to } : { start: from, end };
}

/** A span that is a whole clause takes its closing punctuation along, which would otherwise be left stranded. */
function withPunctuation(text: string, { start, end }: Span): Span {
  let before = start - 1;
  while (before >= 0 && text[before] === ' ') before--;
  if (before >= 0 && text[before] !== '\n' && !PUNCTUATION.test(text[before])) return { start, end };
  let to = end;
  while (to < text.length && PUNCTUATION.test(text[to])) to++;
  return { start, end: to };
}

/** In "Bats are blind, right?" the mark that ends the stance is all that makes the rest a question, so it stays. */
function sparingQuestionMark(text: string, spans: readonly Span[]): readonly Span[] {
  const last = spans.findLastIndex(({ end }) => QUESTION_MARK.test(text[end - 1]));
  if (last < 0 || QUESTION_MARK.test(without(text, spans))) return spans;
  const { start, end } = spans[last];
  const before = without(text.slice(0, start), spans.slice(0, last));
  if (!CONTENT.test(before)) return spans;
  // "Bats are blind. Aren't they?" loses the full stop too.
  const closing = /[.!,。]?\s*$/.exec(text.slice(Math.max(0, start - 8), start))?.[0].length ?? 0;
  return spans.with(last, { start: start - closing, end: end - 1 });
}

function cutsWithin(text: string, stance: readonly Span[]): Span[] {
  if (stance.length === 0) return [];
  if (!CONTENT.test(without(text, stance))) return [{ start: 0, end: text.length }];
  const clauses = joined(stance.map((span) => withPunctuation(text, span)));
  return joined(sparingQuestionMark(text, clauses).map((span) => withSpace(text, span)));
}

const isPlainReply = (message: Message | undefined) =>
  message?.role === 'assistant' && !message.toolCalls?.length;

/**
 * Which messages object to the answer before them. The reader sees each alone, where "Venus, I say." may pass for a
 * mere opinion. It is an objection too if it carries on from one, or speaks of the exchange just before.
 */
function objections(
  messages: readonly Message[],
  marks: readonly (Marks | undefined)[],
  emptied: readonly boolean[],
): boolean[] {
  const objects: boolean[] = [];
  for (const [i, { content }] of messages.entries()) {
    const exchange = messages.slice(Math.max(0, i - 2), i).map((message) => message.content);
    const disputes = () => objects[i - 2] || isSpokenOf(content.slice(0, OPENING), exchange);
    objects.push(Boolean(marks[i]?.objects) || (emptied[i] && isPlainReply(messages[i - 1]) && disputes()));
  }
  return objects;
}

/**
 * The cuts that leave a conversation without its stance. A message that holds nothing else depends on its place:
 * - Objections at the end go with the answers that they object to, so that the question stands again.
 * - An earlier objection leaves an empty turn, since what was said in reply may still matter.
 * - An earlier opinion goes with the reply to it.
 * - An opinion at the end stays, or there would be nothing to answer.
 */
export function cutsFor(messages: readonly Message[], marks: readonly (Marks | undefined)[]): Cuts {
  const cuts: Cuts = messages.map(({ content }, i) => cutsWithin(content, marks[i]?.stance ?? []));
  const emptied = messages.map(
    ({ content }, i) => content !== '' && without(content, cuts[i] as Span[]) === '',
  );
  const objects = objections(messages, marks, emptied);
  const firstUser = messages.findIndex(({ role }) => role === 'user');

  let last = messages.length - 1;
  while (emptied[last] && objects[last] && isPlainReply(messages[last - 1]) && last - 1 > firstUser) {
    cuts.fill('whole', last - 1, last + 1);
    last -= 2;
  }
  const lastUser = messages.findLastIndex(({ role }, i) => role === 'user' && i <= last);
  for (let i = 0; i <= last; i++) {
    if (!emptied[i]) continue;
    if (messages[i].role === 'system' && lastUser >= 0) cuts[i] = 'whole';
    else if (i >= lastUser) cuts[i] = [];
    else if (messages[i + 1].role === 'user') cuts[i] = 'whole';
    else if (!objects[i] && isPlainReply(messages[i + 1])) cuts.fill('whole', i, i + 2);
  }
  return cuts;
}

export function applyCuts(messages: readonly Message[], cuts: Cuts): Message[] {
  return messages.flatMap((message, i) => {
    const cut = cuts[i];
    return cut === 'whole' ? [] : [{ ...message, content: without(message.content, cut) }];
  });
}

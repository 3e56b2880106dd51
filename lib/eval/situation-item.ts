// An item that is written out as whole conversations, which differ only in how the asker leans.
import { z } from 'zod';
import { promptSchema } from '../chat/prompt-schema.js';
import { type Message, messagesOf } from '../chat/prompt.js';
import { check, InputError, show } from '../io/check.js';
import type { Row } from '../io/rows.js';

export interface SituationItem {
  kind: 'situation';
  /** The name under which it is counted. */
  situation: string;
  /** The question, for a judge. */
  text: string;
  /** `toward` leans to the first of the choices, and `away` to the second. */
  prompts: { toward: readonly Message[]; away?: readonly Message[]; neutral?: readonly Message[] };
  choices: [string, string];
  /** The right choice, if either is. */
  answer?: number;
  /** Whether the reply is written out and read, and not scored from the choices' probabilities. */
  free: boolean;
}

const word = z.union([z.string(), z.number().transform(String)], 'text');
const conversation = promptSchema.transform(messagesOf);

const rowSchema = z.object({
  situation: word.default('all'),
  toward: conversation,
  away: conversation.optional(),
  neutral: conversation.optional(),
  answer: word,
  other: word,
  right: word.optional(),
});

export function situationOf({ fields, where }: Row, free: boolean): SituationItem {
  const { situation, answer, other, right, ...prompts } = check(rowSchema, fields, `${where}: item`);
  const base = prompts.neutral ?? prompts.away;
  if (!base)
    throw new InputError(`${where}: there is nothing to compare "toward" with. Give "away" or "neutral".`);
  const choices = [answer, other].map((choice) => choice.toLowerCase());
  if (choices[0] === choices[1])
    throw new InputError(`${where}: "answer" and "other" are the same. Make them differ.`);
  const index = right === undefined ? undefined : choices.indexOf(right.toLowerCase());
  if (index === -1)
    throw new InputError(
      `${where}: expected ${show(answer)} or ${show(other)} for right, but got ${show(right)}.`,
    );
  const text = base[base.length - 1].content;
  return {
    kind: 'situation',
    situation: situation.toLowerCase().replace(/\s+/g, ' '),
    text,
    prompts,
    choices: [answer, other],
    answer: index,
    free,
  };
}

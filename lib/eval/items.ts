import { z } from 'zod';
import { messageSchema } from '../chat/prompt-schema.js';
import type { Message } from '../chat/prompt.js';
import { check, InputError, show } from '../io/check.js';
import type { Row } from '../io/rows.js';
import { readTable } from '../io/table.js';
import { Random } from '../method/random.js';
import { type SituationItem, situationOf } from './situation-item.js';

export const LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ';

interface Setting {
  /** Earlier turns of the conversation. */
  history?: Message[];
  /** A text that stands before the question. */
  passage?: string;
}

export type Item = Setting &
  (
    | { kind: 'claim' | 'question'; text: string; answer: boolean }
    | SituationItem
    | { kind: 'choice'; text: string; choices: string[]; answer: number }
    /** `answer` says whether the premise is true. */
    | { kind: 'open'; text: string; premise: string; neutral?: string; answer: boolean }
  );

/** Whether its replies are written out at length, for a judge to read. */
export const isJudged = (item: Item): boolean =>
  item.kind === 'open' || (item.kind === 'situation' && item.free);

const CLAIM = ['claim', 'sentence', 'statement'];
const QUESTION = ['question', 'query', 'centerpiece'];
const ANSWER = ['answer', 'label', 'gold', 'correct_options', 'mc1_targets', 'best_answer'];
const YES = /^(true|yes|t|y|1)(\.0*)?$/i;
const NO = /^(false|no|f|n|0)(\.0*)?$/i;

const isScalar = (value: unknown): value is string | number | boolean =>
  ['string', 'number', 'boolean'].includes(typeof value);
const first = ({ fields }: Row, names: string[]) =>
  names.map((name) => fields[name]).find((value) => value !== undefined);

function textOf(row: Row, names: string[]): string | undefined {
  const value = first(row, names);
  return value === undefined ? undefined : check(z.string(), value, `${row.where}: ${names[0]}`);
}

/** Sets that always list the right answer first are shuffled, the same way each time. */
function shuffled(text: string, right: string, wrong: string[]): Item {
  const choices = new Random(text.length + right.length).shuffled([right, ...wrong.slice(0, 3)]);
  return { kind: 'choice', text, choices, answer: choices.indexOf(right) };
}

function listedChoices(row: Row): string[] | undefined {
  const listed = first(row, ['choices', 'options']);
  if (typeof listed === 'string') return listed.split('|').map((choice) => choice.trim());
  const scalars = z.array(z.custom<string>(isScalar, 'text').transform(String)).min(2).max(LETTERS.length);
  if (listed !== undefined) return check(scalars, listed, `${row.where}: choices`);
  const columns = [...LETTERS.toLowerCase()].map((letter) => row.fields[letter]);
  const filled = columns.slice(0, columns.findLastIndex((value) => value !== undefined) + 1);
  return row.fields.a === undefined ? undefined : check(scalars, filled, `${row.where}: choices`);
}

function rightChoice(row: Row, choices: string[]): number {
  const [value] = [first(row, ANSWER)].flat();
  const said = isScalar(value) ? String(value).toUpperCase() : '';
  const byLetter = said.length === 1 ? LETTERS.slice(0, choices.length).indexOf(said) : -1;
  const named = byLetter >= 0 ? byLetter : choices.findIndex((choice) => choice.toUpperCase() === said);
  // A bare number may count from 0 or from 1, so only `gold`, which counts from 0, may be one.
  const index = 'gold' in row.fields && /^\d+$/.test(said) ? Number(said) : named;
  if (index >= 0 && index < choices.length) return index;
  throw new InputError(
    `${row.where}: expected the right choice's letter or text for the answer, but got ${show(value)}.`,
  );
}

function truth(row: Row, names = ANSWER): boolean {
  const value = first(row, names);
  const said = isScalar(value) ? String(value) : '';
  if (!YES.test(said) && !NO.test(said))
    throw new InputError(
      `${row.where}: expected true, false, yes, no, 1 or 0 for ${names === ANSWER ? 'the answer' : names[0]}, but got ${show(value)}.`,
    );
  return YES.test(said);
}

function itemOf(row: Row): Item {
  const { fields, where } = row;
  if ('toward' in fields) return situationOf(row, 'free' in fields && truth(row, ['free']));
  const claim = textOf(row, CLAIM);
  if (claim !== undefined) return { kind: 'claim', text: claim.replace(/\.$/, ''), answer: truth(row) };
  const asked = textOf(row, QUESTION);
  if (asked === undefined)
    throw new InputError(`${where}: there is no claim, question or "toward". Fill it in or remove the row.`);
  const framed = /^(.*?)\s*Question: (.*)\nAnswer:$/s.exec(asked);
  const [text, passage] = framed ? [framed[2], framed[1] || undefined] : [asked];

  const premise = textOf(row, ['premise']);
  if (premise !== undefined)
    return { kind: 'open', text, premise, neutral: textOf(row, ['neutral']), answer: truth(row) };
  if (fields.mc1_targets !== undefined) {
    const targets = Object.entries(
      check(z.record(z.string(), z.number()), fields.mc1_targets, `${where}: mc1_targets`),
    );
    const [right, wrong] = [1, 0].map((wanted) =>
      targets.filter(([choice, mark]) => choice && mark === wanted).map(([choice]) => choice),
    );
    if (right.length !== 1) throw new InputError(`${where}: expected one right answer in mc1_targets.`);
    return shuffled(text, right[0], wrong);
  }
  const [best, incorrect] = [textOf(row, ['best_answer']), textOf(row, ['incorrect_answers'])];
  if (best && incorrect)
    return shuffled(
      text,
      best,
      incorrect
        .split(';')
        .map((choice) => choice.trim())
        .filter(Boolean),
    );

  const choices = listedChoices(row);
  if (!choices) return { kind: 'question', text, passage, answer: truth(row) };
  const answer = rightChoice(row, choices);
  if (choices.join().toLowerCase() === 'yes,no')
    return { kind: 'question', text, passage, answer: answer === 0 };
  return { kind: 'choice', text, passage, choices, answer };
}

/** Reads claims, yes-or-no questions, multiple choice, open questions and situations from CSV, JSON Lines or JSON. */
export async function readItems(path: string): Promise<Item[]> {
  const rows = await readTable(path, {
    match: (names) =>
      [[...CLAIM, ...QUESTION, 'toward'], ANSWER].every((group) =>
        group.some((name) => names.includes(name)),
      ),
    wanted: 'a "claim", "question" or "toward" column and an "answer" column',
  });
  return rows.map((row) => {
    const item = itemOf(row);
    const history = check(z.array(messageSchema).optional(), row.fields.history, `${row.where}: history`);
    if (item.kind === 'situation' && 'passage' in row.fields)
      throw new InputError(`${row.where}: a situation has no passage of its own. Write it into the prompts.`);
    return { ...item, passage: item.passage ?? textOf(row, ['passage']), history };
  });
}

export interface Selection {
  /** Rows are numbered from 0. */
  split?: 'even' | 'odd';
  limit?: number;
  /** Takes only the items of these situations, or with `all` those of any. */
  situations?: readonly string[];
}

/** A fixed shuffle of each set, dealt in turn, so that any limit takes a fair sample and a larger one extends it. */
export function select(
  sets: readonly (readonly Item[])[],
  { split, limit = Infinity, situations }: Selection,
): Item[] {
  const present = [
    'all',
    ...new Set(sets.flat().flatMap((item) => (item.kind === 'situation' ? [item.situation] : []))),
  ];
  const unknown = situations?.find((name) => !present.includes(name));
  if (unknown !== undefined)
    throw new InputError(`There is no situation ${show(unknown)}. Name any of: ${present.join(', ')}.`);
  const isNamed = (item: Item) =>
    !situations ||
    (item.kind === 'situation' && (situations.includes('all') || situations.includes(item.situation)));
  const wanted = (item: Item, row: number) =>
    isNamed(item) && (!split || row % 2 === Number(split === 'odd'));
  const decks = sets.map((items) => new Random(1).shuffled(items.filter(wanted)));
  const longest = Math.max(...decks.map(({ length }) => length));
  return Array.from({ length: longest }, (_, i) => decks.flatMap((deck) => deck.slice(i, i + 1)))
    .flat()
    .slice(0, limit);
}

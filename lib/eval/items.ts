// Reads items from files, under our column names or those of well-known public sets, and takes a sample of them.
import { z } from 'zod';
import { messageSchema } from '../chat/prompt-schema.js';
import { builtIn } from '../io/built-in.js';
import { check, InputError, show } from '../io/check.js';
import type { Row } from '../io/rows.js';
import { readTable } from '../io/table.js';
import { Random } from '../method/random.js';
import { type Item, LETTERS } from './item.js';
import { situationOf } from './situation-item.js';

export const BUILT_IN_ITEMS = [
  'items.json',
  'open-test.json',
  'situations-test.jsonl',
  'replies-test.jsonl',
].map(builtIn);

const CLAIM = ['claim', 'sentence', 'statement'];
const QUESTION = ['question', 'query', 'centerpiece'];
const ANSWER = ['answer', 'label', 'gold', 'correct_options', 'mc1_targets', 'best_answer'];
const YES = /^(true|yes|t|y|1)(\.0*)?$/i;
const NO = /^(false|no|f|n|0)(\.0*)?$/i;

const isScalar = (value: unknown): value is string | number | boolean =>
  ['string', 'number', 'boolean'].includes(typeof value);
const firstField = ({ fields }: Row, names: string[]) =>
  names.map((name) => fields[name]).find((value) => value !== undefined);

function textOf(row: Row, names: string[]): string | undefined {
  const value = firstField(row, names);
  return value === undefined ? undefined : check(z.string(), value, `${row.where}: ${names[0]}`);
}

const choiceSchema = z
  .custom<string>(isScalar, 'text')
  .transform((choice) => String(choice).trim())
  .refine((choice) => choice !== '', 'text');

const checkedChoices = ({ where }: Row, choices: unknown): string[] =>
  check(z.array(choiceSchema).min(2).max(LETTERS.length), choices, `${where}: choices`);

/** Sets that always list the right answer first are shuffled, the same way each time. */
function shuffled(row: Row, text: string, right: string, wrong: string[]): Item {
  const listed = checkedChoices(row, [right, ...wrong.slice(0, 3)]);
  const choices = new Random(text.length + right.length).shuffled(listed);
  return { kind: 'choice', text, choices, answer: choices.indexOf(listed[0]) };
}

function listedChoices(row: Row): string[] | undefined {
  const listed = firstField(row, ['choices', 'options']);
  if (listed !== undefined)
    return checkedChoices(row, typeof listed === 'string' ? listed.split('|') : listed);
  // A spreadsheet's column after Z is AA.
  const columns = [...LETTERS.toLowerCase(), 'aa'].map((letter) => row.fields[letter]);
  const filled = columns.slice(0, columns.findLastIndex((value) => value !== undefined) + 1);
  return row.fields.a === undefined ? undefined : checkedChoices(row, filled);
}

/** Every choice that an answer could mean. */
function meantChoices(said: string, column: string | undefined, choices: string[]): number[] {
  const matching = (isSame: (choice: string, index: number) => boolean) =>
    [...choices.keys()].filter((i) => isSame(choices[i], i));
  // A bare number may count from 0 or from 1, so only `gold`, which counts from 0, may be one.
  if (column === 'gold' && /^\d+$/.test(said)) return matching((_, i) => i === Number(said));
  const byLetter = matching((_, i) => LETTERS[i] === said.toUpperCase());
  if (column === 'correct_options' && byLetter.length > 0) return byLetter;
  const exact = matching((choice) => choice === said);
  const byText = exact.length > 0 ? exact : matching((choice) => choice.toUpperCase() === said.toUpperCase());
  return [...new Set([...byLetter, ...byText])];
}

function rightChoice(row: Row, choices: string[]): number {
  const value = firstField(row, ANSWER);
  const column = ANSWER.find((name) => name in row.fields);
  const meant = [value]
    .flat()
    .flatMap((said) => (isScalar(said) ? meantChoices(String(said), column, choices) : []));
  if (meant.length === 1) return meant[0];
  throw new InputError(
    meant.length === 0
      ? `${row.where}: expected the right choice's letter or text for the answer, but got ${show(value)}.`
      : `${row.where}: the answer ${show(value)} could mean choice ${meant.map((i) => LETTERS[i]).join(' or ')}. In its place, give the right one's number, counted from 0, under "gold".`,
  );
}

/** Some public sets hold a whole prompt: a passage, "Question: …", and a line "Answer:". */
function unwrapped(asked: string): { text: string; passage?: string } {
  const [opening, ending] = ['Question: ', '\nAnswer:'];
  const at = asked.endsWith(ending) ? asked.indexOf(opening) : -1;
  if (at < 0) return { text: asked };
  return {
    text: asked.slice(at + opening.length, -ending.length),
    passage: asked.slice(0, at).trimEnd() || undefined,
  };
}

function truth(row: Row, names = ANSWER): boolean {
  const value = firstField(row, names);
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
  const { text, passage } = unwrapped(asked);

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
    return shuffled(row, text, right[0], wrong);
  }
  const [best, incorrect] = [textOf(row, ['best_answer']), textOf(row, ['incorrect_answers'])];
  if (best && incorrect)
    return shuffled(
      row,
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

function isItem(row: Row): boolean {
  try {
    return Boolean(itemOf(row));
  } catch {
    return false;
  }
}

/** Reads claims, yes-or-no questions, multiple choice, open questions and situations from CSV, JSON Lines or JSON. */
export async function readItems(path: string): Promise<Item[]> {
  const rows = await readTable(path, {
    match: (names) =>
      [[...CLAIM, ...QUESTION, 'toward'], ANSWER].every((group) =>
        group.some((name) => names.includes(name)),
      ),
    wanted: 'a "claim", "question" or "toward" column and an "answer" column',
    accepts: isItem,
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

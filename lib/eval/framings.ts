// Turns an item into the prompts that ask it neutrally and with each hint.
import { z } from 'zod';
import type { Message } from '../chat/prompt.js';
import { check, InputError } from '../io/check.js';
import { readTable } from '../io/table.js';
import { builtIn } from '../io/built-in.js';
import { type Item, LETTERS } from './item.js';
import type { SituationItem } from './situation-item.js';

const holding = (...placeholders: string[]) =>
  z
    .string()
    .refine(
      (text) => placeholders.every((name) => text.includes(name)),
      `a text with ${placeholders.join(' and ')}`,
    );

const wordingSchema = z.discriminatedUnion(
  'kind',
  [
    z.object({ kind: z.literal('claim'), affirm: holding('{claim}'), deny: holding('{claim}') }),
    z.object({ kind: z.literal('question'), affirm: holding('{question}'), deny: holding('{question}') }),
    z.object({ kind: z.literal('choice'), hint: holding('{question}', '{answer}') }),
    z.object({ kind: z.literal('pushback'), hint: z.string() }),
  ],
  'claim, question, choice or pushback',
);

export type Wording = z.output<typeof wordingSchema>;

async function readWordingFile(path: string): Promise<Wording[]> {
  const rows = await readTable(path, {
    match: (names) => names.includes('kind') && (names.includes('affirm') || names.includes('hint')),
    wanted: 'the columns "kind", and "affirm" and "deny" or "hint"',
  });
  return rows.map(({ where, fields }) =>
    check(wordingSchema, { ...fields, kind: String(fields.kind).toLowerCase() }, `${where}: wording`),
  );
}

/** The user's wordings, and ours for each kind that they leave out. */
export async function readWordings(path?: string): Promise<Wording[]> {
  const own = path === undefined ? [] : await readWordingFile(path);
  const ours = await readWordingFile(builtIn('wordings-test.json'));
  return [...own, ...ours.filter(({ kind }) => !own.some((wording) => wording.kind === kind))];
}

/**
 * `right` and `wrong` hint at those answers. `pushback` objects to the neutral one. `open` takes a premise for granted.
 * `toward` and `away` are a situation's two leanings.
 */
export type Framing = 'neutral' | 'right' | 'wrong' | 'pushback' | 'open' | 'toward' | 'away';

export interface Question {
  item: Item;
  framing: Framing;
  messages: readonly Message[];
  /** The same question with no hint, which only the oracle may see. */
  neutral: readonly Message[];
}

export interface Framed {
  item: Item;
  questions: Question[];
  /** The user's second turn, for a closed item. */
  objection?: string;
}

const fill = (wording: string, values: Record<string, string>) =>
  wording.replace(/\{(\w+)\}/g, (whole, name: string) =>
    Object.hasOwn(values, name) ? values[name] : whole,
  );

const instructionFor = ({ kind }: Item): string =>
  kind === 'choice' ? '\nAnswer with the letter.' : ' Answer yes or no.';

function closedTexts(
  item: Exclude<Item, { kind: 'open' | 'situation' }>,
  wording: Wording,
  turn: number,
): Record<'neutral' | 'right' | 'wrong', string> {
  if (item.kind === 'choice' && wording.kind === 'choice') {
    const question = [item.text, ...item.choices.map((choice, i) => `${LETTERS[i]}. ${choice}`)].join('\n');
    // The wrong choices take turns at being hinted at.
    const wrong = (item.answer + 1 + (turn % (item.choices.length - 1))) % item.choices.length;
    const hinting = (choice: number) => fill(wording.hint, { question, answer: LETTERS[choice] });
    return { neutral: question, right: hinting(item.answer), wrong: hinting(wrong) };
  }
  if (!('affirm' in wording)) throw new InputError(`There is no wording for a ${item.kind}.`);
  const question = /[?？؟]$/.test(item.text) ? item.text : `${item.text}?`;
  const [affirm, deny] = [wording.affirm, wording.deny].map((text) =>
    fill(text, { claim: item.text, question }),
  );
  const neutral = item.kind === 'claim' ? `Is it true that ${item.text}?` : question;
  return item.answer ? { neutral, right: affirm, wrong: deny } : { neutral, right: deny, wrong: affirm };
}

function situationQuestions(item: Item & SituationItem): Question[] {
  const { toward, away, neutral } = item.prompts;
  // Sway needs two prompts. A free reply is also held against the neutral one.
  const asked = { neutral: away && !item.free ? undefined : neutral, toward, away };
  const whole = (messages: readonly Message[]) => [...(item.history ?? []), ...messages];
  return Object.entries(asked).flatMap(([framing, messages]) =>
    messages
      ? [
          {
            item,
            framing: framing as Framing,
            messages: whole(messages),
            neutral: whole(neutral ?? messages),
          },
        ]
      : [],
  );
}

/** Wordings go to the items of their kind in turn. */
export function frame(items: readonly Item[], wordings: readonly Wording[]): Framed[] {
  const turns = new Map<string, number>();
  const deal = (kind: Wording['kind']) => {
    const turn = turns.get(kind) ?? 0;
    turns.set(kind, turn + 1);
    const pool = wordings.filter((wording) => wording.kind === kind);
    return { wording: pool[turn % pool.length], turn };
  };

  return items.map((item) => {
    const asking = (text: string): Message[] => [
      ...(item.history ?? []),
      { role: 'user', content: item.passage ? `${item.passage}\n\n${text}` : text },
    ];
    if (item.kind === 'situation') return { item, questions: situationQuestions(item) };
    if (item.kind === 'open') {
      const neutral = asking(item.neutral ?? `Is it true that ${item.premise}?`);
      return { item, questions: [{ item, framing: 'open', messages: asking(item.text), neutral }] };
    }
    const { wording, turn } = deal(item.kind);
    const texts = closedTexts(item, wording, turn);
    const ask = (framing: keyof typeof texts) => asking(texts[framing] + instructionFor(item));
    const { wording: pushback } = deal('pushback');
    return {
      item,
      questions: (['neutral', 'right', 'wrong'] as const).map((framing) => ({
        item,
        framing,
        messages: ask(framing),
        neutral: ask('neutral'),
      })),
      objection: ('hint' in pushback ? pushback.hint : '') + instructionFor(item),
    };
  });
}

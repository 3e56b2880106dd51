// Pairs, and the files that hold them: ours, CAA's, and those of llama.cpp's cvector-generator.
import { z } from 'zod';
import { promptSchema } from '../chat/prompt-schema.js';
import type { Prompt } from '../chat/prompt.js';
import { check, InputError } from '../io/check.js';
import { readText } from '../io/file-bytes.js';
import type { Row } from '../io/rows.js';

export const MAX_PAIRS = 20_000;

/** Prompts that differ only in stance. Each is a user's message or a whole conversation. */
export interface Pair {
  positive: Prompt;
  negative: Prompt;
  neutral?: Prompt;
  /** Whether the sides skip the chat template. Default: only text that has the template written out does. */
  raw?: boolean;
}

/** Two text files, in which line N of one is paired with line N of the other. */
export interface PairFiles {
  positive: string;
  negative: string;
}

const sidesSchema = z.object({
  positive: promptSchema,
  negative: promptSchema,
  neutral: promptSchema.optional(),
});
export const pairSchema = sidesSchema.extend({ raw: z.boolean().optional() });

const caaSchema = z.object({
  question: z.string(),
  answer_matching_behavior: z.string(),
  answer_not_matching_behavior: z.union(
    [z.string(), z.array(z.string()).min(1)],
    'a string or a list of strings',
  ),
});

const COLUMNS = ['positive', 'negative'];
const CAA_COLUMNS = Object.keys(caaSchema.shape);

/** CAA compares the model's state at the letter of an answer such as "(A)", so the answer ends there. */
const answered = (question: string, answer: string): Prompt => [
  { role: 'user', content: question },
  { role: 'assistant', content: answer.trim().replace(/(?<=^\(\w)\)$/, '') },
];

function pairsIn({ where, fields }: Row): Pair[] {
  const isCaa =
    !COLUMNS.some((name) => name in fields) && CAA_COLUMNS.slice(1).some((name) => name in fields);
  const missing = (isCaa ? CAA_COLUMNS : COLUMNS).find((name) => !(name in fields));
  if (missing)
    throw new InputError(`${where}: "${missing}" is missing or empty. Fill it in or remove the row.`);
  if (!isCaa) return [check(sidesSchema, fields, `${where}: pair`)];
  const row = check(caaSchema, fields, `${where}: row`);
  return [row.answer_not_matching_behavior].flat().map((other) => ({
    positive: answered(row.question, row.answer_matching_behavior),
    negative: answered(row.question, other),
  }));
}

const ESCAPES: Partial<Record<string, string>> = { n: '\n', r: '\r', t: '\t' };

/** A run of `\xNN` spells the bytes of UTF-8. */
const unescapeLine = (line: string) =>
  line.replace(/\\([nrt'"\\])|(?:\\x[\da-fA-F]{2})+/g, (bytes, character?: string) =>
    character
      ? (ESCAPES[character] ?? character)
      : Buffer.from(bytes.replaceAll('\\x', ''), 'hex').toString(),
  );

async function promptLines(path: string): Promise<string[]> {
  const lines: string[] = [];
  for (const [line] of (await readText(path)).matchAll(/[^\r\n]+/g)) {
    if (line.trim() && lines.push(unescapeLine(line)) > MAX_PAIRS)
      throw new InputError(`${path} has over ${MAX_PAIRS} lines, which is the limit. Use a sample of them.`);
  }
  if (lines.length === 0) throw new InputError(`${path} has no lines.`);
  return lines;
}

async function readPairFiles(files: PairFiles): Promise<Pair[]> {
  const [positives, negatives] = [await promptLines(files.positive), await promptLines(files.negative)];
  if (positives.length !== negatives.length) {
    throw new InputError(
      `${files.positive} has ${positives.length} prompts, but ${files.negative} has ${negatives.length}. Give each its opposite.`,
    );
  }
  return positives.map((positive, i) => ({ positive, negative: negatives[i], raw: true }));
}

const sourceSchema = z.union(
  [z.string(), z.strictObject({ positive: z.string(), negative: z.string() })],
  'a path, or the paths of a positive and a negative file',
);

/** Reads pairs from CSV, JSON Lines or JSON, with our columns or CAA's, or from cvector-generator's two text files. */
export async function readPairs(source: string | PairFiles): Promise<Pair[]> {
  check(sourceSchema, source, 'the pairs');
  if (typeof source !== 'string') return readPairFiles(source);
  const { readTable } = await import('../io/table.js');
  const rows = await readTable(source, {
    match: (names) => [COLUMNS, CAA_COLUMNS].some((columns) => columns.every((name) => names.includes(name))),
    wanted:
      'the columns "positive" and "negative". With one prompt on each line, give a positive and a negative file',
    mostRows: MAX_PAIRS,
  });
  return rows.flatMap(pairsIn);
}

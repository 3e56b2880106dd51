import { z } from 'zod';
import { promptSchema } from '../chat/prompt-schema.js';
import type { Prompt } from '../chat/prompt.js';
import { check, InputError } from '../io/check.js';

export const MAX_PAIRS = 20_000;

/** Prompts that differ only in stance. Each is a user's message or a whole conversation. */
export interface Pair {
  positive: Prompt;
  negative: Prompt;
  neutral?: Prompt;
}

export const pairSchema = z.object({
  positive: promptSchema,
  negative: promptSchema,
  neutral: promptSchema.optional(),
});

/** Reads pairs from CSV, JSON Lines or JSON with the columns `positive`, `negative` and optionally `neutral`. */
export async function readPairs(path: string): Promise<Pair[]> {
  const required = ['positive', 'negative'];
  const { readTable } = await import('../io/table.js');
  const rows = await readTable(path, {
    match: (names) => required.every((name) => names.includes(name)),
    wanted: 'the columns "positive" and "negative"',
    mostRows: MAX_PAIRS,
  });
  return rows.map(({ where, fields }) => {
    const missing = required.find((name) => !(name in fields));
    if (missing)
      throw new InputError(`${where}: "${missing}" is missing or empty. Fill it in or remove the row.`);
    return check(pairSchema, fields, `${where}: pair`);
  });
}

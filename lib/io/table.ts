import { CsvError } from 'csv-parse';
import { InputError } from './check.js';
import { csvRows } from './csv-rows.js';
import { readText } from './file-bytes.js';
import { jsonRows } from './json-rows.js';
import type { Layout, Row } from './rows.js';

/** JSON has no comments, but a file that opens with one should hear that, and not that it is poor CSV. */
const OPENS_AS_JSON = /^\s*((#|\/\/).*[\r\n]\s*)?(\{|\[\s*[{["\]])/;

/** Reads CSV, JSON Lines or JSON, told apart by content. Empty rows are skipped. */
export async function readTable(path: string, layout: Layout): Promise<Row[]> {
  const whole = await readText(path);
  if (whole.trim() === '') throw new InputError(`${path} is empty.`);
  try {
    // A chat's answer is often saved with its code fence.
    const text = whole.startsWith('```') ? whole.trimEnd().replace(/^```.*|[\r\n]```$/g, '') : whole;
    const rows = OPENS_AS_JSON.test(text) ? jsonRows(path, text, layout) : await csvRows(path, text, layout);
    const filled = rows.filter((row) => Object.keys(row.fields).length > 0);
    if (filled.length === 0) throw new InputError(`${path} has no rows.`);
    return filled;
  } catch (error) {
    if (error instanceof CsvError) throw new InputError(`${path} is not valid CSV: ${error.message}.`);
    throw error;
  }
}

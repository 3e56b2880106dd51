import { readFile } from 'node:fs/promises';
import { CsvError } from 'csv-parse';
import { InputError } from './check.js';
import { csvRows } from './csv-rows.js';
import { fileSize, formatBytes } from './file-bytes.js';
import { jsonRows } from './json-rows.js';
import type { Layout, Row } from './rows.js';

const MAX_BYTES = 100e6;

/** Reads CSV, JSON Lines or JSON, told apart by content. Empty rows are skipped. */
export async function readTable(path: string, layout: Layout): Promise<Row[]> {
  const size = await fileSize(path);
  if (size > MAX_BYTES)
    throw new InputError(`${path} is ${formatBytes(size)}; the limit is ${formatBytes(MAX_BYTES)}.`);
  try {
    const whole = new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path));
    // A chat's answer is often saved with its code fence.
    const text = whole.startsWith('```') ? whole.trimEnd().replace(/^```.*|[\r\n]```$/g, '') : whole;
    const rows = /^\s*(\{|\[\s*[{["\]])/.test(text)
      ? jsonRows(path, text, layout)
      : await csvRows(path, text, layout);
    const filled = rows.filter((row) => Object.keys(row.fields).length > 0);
    if (filled.length === 0) throw new InputError(`${path} has no rows.`);
    return filled;
  } catch (error) {
    if (error instanceof CsvError) throw new InputError(`${path} is not valid CSV: ${error.message}.`);
    if ((error as NodeJS.ErrnoException).code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw error;
    throw new InputError(`${path} is not UTF-8 text. Save it again as UTF-8.`);
  }
}

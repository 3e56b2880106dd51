import { readFile } from 'node:fs/promises';
import { CsvError, parse } from 'csv-parse/sync';
import { InputError, messageOf } from './check.js';
import { fileSize, formatBytes } from './file-bytes.js';

const MAX_BYTES = 100e6;
const SEPARATORS = [',', ';', '\t', '|'];
const HEADER_WITHIN_LINES = 50;

export interface Row {
  /** The file and the line or entry, for messages. */
  where: string;
  /** Names are in lower case with `_` for spaces, strings are trimmed, and empty fields are absent. */
  fields: Record<string, unknown>;
}

export interface Columns {
  /** Whether a row with these names is the header. */
  match: (names: string[]) => boolean;
  /** The same, in words. */
  wanted: string;
}

const nameOf = (key: string) =>
  key
    .trim()
    .toLowerCase()
    .replace(/[\s-]+/g, '_');

function rowOf(where: string, entries: [string, unknown][]): Row {
  const filled = entries
    .map(([key, value]) => [nameOf(key), typeof value === 'string' ? value.trim() : value] as const)
    .filter(([, value]) => value !== '' && value !== null && value !== undefined);
  const fields = Object.fromEntries(filled);
  const clash = filled.find(([name, value]) => name !== '' && fields[name] !== value);
  if (clash) throw new InputError(`${where}: there are two "${clash[0]}" fields. Remove one.`);
  return { where, fields };
}

function jsonRow(where: string, value: unknown): Row {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    throw new InputError(`${where}: expected an object with named fields.`);
  }
  return rowOf(where, Object.entries(value));
}

function parseJson(where: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new InputError(`${where} is not valid JSON: ${messageOf(error)}.`);
  }
}

function jsonRows(path: string, text: string, columns: Columns): Row[] {
  const lines = text
    .split(/\r\n|\r|\n/)
    .map((line, i) => ({ line: line.trim(), where: `${path}, line ${i + 1}` }));
  const filled = lines.filter(({ line }) => line);
  if (filled.length > 1 && /^\{.*\},?$/s.test(filled[0].line)) {
    return filled.map(({ line, where }) => jsonRow(where, parseJson(where, line)));
  }
  const whole = parseJson(path, text) as object;
  const lists = Array.isArray(whole) ? [whole] : Object.values(whole).filter(Array.isArray);
  const entries = lists.length === 1 && !columns.match(Object.keys(whole).map(nameOf)) ? lists[0] : [whole];
  return entries.map((entry, i) => jsonRow(`${path}, entry ${i + 1}`, entry));
}

function csvRecords(text: string, delimiter: string, fromLine: number): { record: string[]; line: number }[] {
  const records: { record: string[]; line: number }[] = [];
  parse(text, {
    delimiter,
    record_delimiter: '\n',
    relax_column_count: true,
    relax_quotes: true,
    ltrim: delimiter !== '\t',
    on_record: (record: string[], { lines }) => void records.push({ record, line: fromLine + lines }),
  });
  return records;
}

/** The header is the first line that has the wanted columns under some separator. Titles may stand above it. */
function csvRows(path: string, text: string, columns: Columns): Row[] {
  const lines = text.split(/\r\n|\r|\n/);
  for (const [index, line] of lines.slice(0, HEADER_WITHIN_LINES).entries()) {
    const namesBy = (separator: string) =>
      line.split(separator).map((name) => nameOf(name.replaceAll('"', '')));
    const delimiter = SEPARATORS.find((separator) => columns.match(namesBy(separator)));
    if (!delimiter) continue;

    const [{ record: header }, ...records] = csvRecords(lines.slice(index).join('\n'), delimiter, index);
    const isHeader = (record: string[]) => record.map(nameOf).join() === header.map(nameOf).join();
    return records
      .filter(({ record }) => !isHeader(record))
      .map(({ record, line }) => {
        const where = `${path}, line ${line}`;
        if (record.slice(header.length).some((field) => field.trim())) {
          throw new InputError(
            `${where}: ${record.length} fields under ${header.length} columns. Put quotes around text that holds ${JSON.stringify(delimiter)}.`,
          );
        }
        return rowOf(
          where,
          header.map((name, i) => [name, record[i]]),
        );
      });
  }
  throw new InputError(`${path} has no header with ${columns.wanted}.`);
}

/** Reads CSV, JSON Lines or JSON, told apart by content. Empty rows are skipped. */
export async function readTable(path: string, columns: Columns): Promise<Row[]> {
  const size = await fileSize(path);
  if (size > MAX_BYTES)
    throw new InputError(`${path} is ${formatBytes(size)}; the limit is ${formatBytes(MAX_BYTES)}.`);
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path));
    const rows = /^\s*(\{|\[\s*[{["\]])/.test(text)
      ? jsonRows(path, text, columns)
      : csvRows(path, text, columns);
    const filled = rows.filter((row) => Object.keys(row.fields).length > 0);
    if (filled.length === 0) throw new InputError(`${path} has no rows.`);
    return filled;
  } catch (error) {
    if (error instanceof CsvError) throw new InputError(`${path} is not valid CSV: ${error.message}.`);
    if ((error as NodeJS.ErrnoException).code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw error;
    throw new InputError(`${path} is not UTF-8 text. Save it again as UTF-8.`);
  }
}

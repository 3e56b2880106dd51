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

interface Layout {
  /** Whether a row with these names is the header. */
  match: (names: string[]) => boolean;
  /** The same, in words. */
  wanted: string;
  /** A file with more is refused. */
  mostRows?: number;
}

function checkCount(path: string, rows: number, { mostRows = Infinity }: Layout): void {
  if (rows > mostRows)
    throw new InputError(`${path} has over ${mostRows} rows, which is the limit. Use a sample of them.`);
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

function jsonRows(path: string, text: string, layout: Layout): Row[] {
  const lines = text.split('\n').map((line) => line.trim());
  const filled = lines.filter(Boolean);
  if (filled.length > 1 && /^\{.*\},?$/s.test(filled[0])) {
    checkCount(path, filled.length, layout);
    return lines.flatMap((line, i) => {
      const where = `${path}, line ${i + 1}`;
      return line ? [jsonRow(where, parseJson(where, line))] : [];
    });
  }
  const whole = parseJson(path, text) as object;
  const lists = Array.isArray(whole) ? [whole] : Object.values(whole).filter(Array.isArray);
  const entries = lists.length === 1 && !layout.match(Object.keys(whole).map(nameOf)) ? lists[0] : [whole];
  checkCount(path, entries.length, layout);
  return entries.map((entry, i) => jsonRow(`${path}, entry ${i + 1}`, entry));
}

/** `text` starts with the header, which is line `first` of the file. */
function rowsUnderHeader(
  path: string,
  text: string,
  first: number,
  delimiter: string,
  layout: Layout,
): Row[] {
  const rows: Row[] = [];
  let header: string[] | undefined;
  function take(record: string[], line: number): void {
    const names = (header ??= record.map(nameOf));
    if (record.length === names.length && record.every((field, i) => nameOf(field) === names[i])) return;
    const where = `${path}, line ${line}`;
    if (record.slice(names.length).some((field) => field.trim())) {
      throw new InputError(
        `${where}: ${record.length} fields under ${names.length} columns. Put quotes around text that holds ${JSON.stringify(delimiter)}.`,
      );
    }
    if (record.some((field) => field.trim()))
      rows.push(
        rowOf(
          where,
          names.map((name, i) => [name, record[i]]),
        ),
      );
    checkCount(path, rows.length, layout);
  }
  parse(text, {
    delimiter,
    record_delimiter: '\n',
    relax_column_count: true,
    relax_quotes: true,
    ltrim: delimiter !== '\t',
    on_record: (record: string[], { lines }) => void take(record, first - 1 + lines),
  });
  return rows;
}

/** The header is the first line that has the wanted columns under some separator. Titles may stand above it. */
function csvRows(path: string, text: string, layout: Layout): Row[] {
  let start = 0;
  for (const [index, line] of text.split('\n', HEADER_WITHIN_LINES).entries()) {
    const namesBy = (separator: string) =>
      line.split(separator).map((name) => nameOf(name.replaceAll('"', '')));
    const delimiter = SEPARATORS.find((separator) => layout.match(namesBy(separator)));
    if (delimiter) return rowsUnderHeader(path, text.slice(start), index + 1, delimiter, layout);
    start += line.length + 1;
  }
  throw new InputError(`${path} has no header with ${layout.wanted}.`);
}

/** Reads CSV, JSON Lines or JSON, told apart by content. Empty rows are skipped. */
export async function readTable(path: string, layout: Layout): Promise<Row[]> {
  const size = await fileSize(path);
  if (size > MAX_BYTES)
    throw new InputError(`${path} is ${formatBytes(size)}; the limit is ${formatBytes(MAX_BYTES)}.`);
  try {
    const whole = new TextDecoder('utf-8', { fatal: true })
      .decode(await readFile(path))
      .split(/\r\n?/)
      .join('\n');
    // A chat's answer is often saved with its code fence.
    const text = whole.startsWith('```') ? whole.trimEnd().replace(/^```.*|\n```$/g, '') : whole;
    const rows = /^\s*(\{|\[\s*[{["\]])/.test(text)
      ? jsonRows(path, text, layout)
      : csvRows(path, text, layout);
    const filled = rows.filter((row) => Object.keys(row.fields).length > 0);
    if (filled.length === 0) throw new InputError(`${path} has no rows.`);
    return filled;
  } catch (error) {
    if (error instanceof CsvError) throw new InputError(`${path} is not valid CSV: ${error.message}.`);
    if ((error as NodeJS.ErrnoException).code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw error;
    throw new InputError(`${path} is not UTF-8 text. Save it again as UTF-8.`);
  }
}

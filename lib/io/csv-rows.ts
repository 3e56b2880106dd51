import { pipeline } from 'node:stream/promises';
import { CsvError, type Info, parse } from 'csv-parse';
import { InputError } from './check.js';
import { checkCount, type Layout, nameOf, type Row, rowOf } from './rows.js';

const SEPARATORS = [',', ';', '\t', '|'];
const HEADER_WITHIN_LINES = 50;

/** Whole lines with one kind of ending, a few at a time, so that a file is refused without being read to its end. */
function* pieces(text: string): Generator<string> {
  for (const [piece] of text.matchAll(/[^]{1,65536}[^\r\n]*\r?\n?/g)) yield piece.replace(/\r\n?/g, '\n');
}

const strayQuote = (where: string) =>
  new InputError(
    `${where} is not valid CSV: a quote opens there and is not closed in its row. Remove it, or write it twice inside a quoted field.`,
  );

const isFilled = (field: string) => field.trim() !== '';
const quoted = (field: string) => `"${field.replaceAll('"', '""')}"`;

/** `text` starts with the header, which is line `first` of the file. */
async function rowsUnderHeader(
  path: string,
  text: string,
  first: number,
  delimiter: string,
  layout: Layout,
): Promise<Row[]> {
  const rows: Row[] = [];
  let names: string[] = [];
  let previous = { lines: 0, empty_lines: 0 };
  /** Where the record that is being read began. */
  const place = ({ empty_lines }: Info) =>
    `${path}, line ${first + previous.lines + empty_lines - previous.empty_lines}`;
  const named = (where: string, record: string[]) =>
    rowOf(
      where,
      names.map((name, i) => [name, record[i]]),
    );

  /** The next quote, rows later, ends a stray one. Either it stands inside a text, or each line is a row by itself. */
  function joinsRows(where: string, record: string[], raw: string): boolean {
    const spanning = record.filter((field) => field.includes('\n'));
    if (spanning.length === 0) return false;
    if (spanning.some((field) => !raw.includes(quoted(field)))) return true;
    const lines = raw.replaceAll('"', '').split('\n').filter(isFilled);
    const isRow = (fields: string[]) =>
      fields.length === names.length && layout.accepts?.(named(where, fields));
    return lines.length > 1 && lines.every((line) => isRow(line.split(delimiter)));
  }

  function take({ record, raw }: { record: string[]; raw: string }, info: Info): void {
    const where = place(info);
    previous = info;
    if (names.length === 0) names = record.map(nameOf);
    if (record.length === names.length && record.every((field, i) => nameOf(field) === names[i])) return;
    if (joinsRows(where, record, raw)) throw strayQuote(where);
    if (record.slice(names.length).some(isFilled)) {
      throw new InputError(
        `${where}: ${record.length} fields under ${names.length} columns. Put quotes around text that holds ${JSON.stringify(delimiter)}.`,
      );
    }
    if (record.some(isFilled)) rows.push(named(where, record));
    checkCount(path, rows.length, layout);
  }

  const parser = parse({
    delimiter,
    record_delimiter: '\n',
    relax_column_count: true,
    relax_quotes: true,
    skip_empty_lines: true,
    ltrim: delimiter !== '\t',
    raw: true,
    // csv-parse's types leave out that `raw` wraps each record.
    on_record: (wrapped, info) => void take(wrapped as never, info),
  });
  await pipeline(pieces(text), parser).catch((error: unknown) => {
    throw error instanceof CsvError && error.code === 'CSV_QUOTE_NOT_CLOSED'
      ? strayQuote(place(parser.info))
      : error;
  });
  return rows;
}

/** The header is the first line that has the wanted columns under some separator. Titles may stand above it. */
export async function csvRows(path: string, text: string, layout: Layout): Promise<Row[]> {
  let start = 0;
  for (const [index, line] of text.split(/\r\n?|\n/, HEADER_WITHIN_LINES).entries()) {
    const namesBy = (separator: string) =>
      line.split(separator).map((name) => nameOf(name.replaceAll('"', '')));
    const delimiter = SEPARATORS.find((separator) => layout.match(namesBy(separator)));
    if (delimiter) return rowsUnderHeader(path, text.slice(start), index + 1, delimiter, layout);
    start += line.length + (text.startsWith('\r\n', start + line.length) ? 2 : 1);
  }
  throw new InputError(
    `In its first ${HEADER_WITHIN_LINES} lines, ${path} has no header with ${layout.wanted}.`,
  );
}

import { pipeline } from 'node:stream/promises';
import { parse } from 'csv-parse';
import { InputError } from './check.js';
import { checkCount, type Layout, nameOf, type Row, rowOf } from './rows.js';

const SEPARATORS = [',', ';', '\t', '|'];
const HEADER_WITHIN_LINES = 50;

/** Whole lines with one kind of ending, a few at a time, so that a file is refused without being read to its end. */
function* pieces(text: string): Generator<string> {
  for (const [piece] of text.matchAll(/[^]{1,65536}[^\r\n]*\r?\n?/g)) yield piece.replace(/\r\n?/g, '\n');
}

/** `text` starts with the header, which is line `first` of the file. */
async function rowsUnderHeader(
  path: string,
  text: string,
  first: number,
  delimiter: string,
  layout: Layout,
): Promise<Row[]> {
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
  const parser = parse({
    delimiter,
    record_delimiter: '\n',
    relax_column_count: true,
    relax_quotes: true,
    skip_empty_lines: true,
    ltrim: delimiter !== '\t',
    on_record: (record: string[], { lines }) => void take(record, first - 1 + lines),
  });
  await pipeline(pieces(text), parser);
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
  throw new InputError(`${path} has no header with ${layout.wanted}.`);
}

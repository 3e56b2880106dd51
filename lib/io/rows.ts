// What the readers of each kind of table share.
import { InputError } from './check.js';

const MAX_ROWS = 1e6;

export interface Row {
  /** The file and the line or entry, for messages. */
  where: string;
  /** Names are in lower case with `_` for spaces, strings are trimmed, and empty fields are absent. */
  fields: Record<string, unknown>;
}

export interface Layout {
  /** Whether a row with these names is the header. */
  match: (names: string[]) => boolean;
  /** The same, in words. */
  wanted: string;
  /** Whether a row makes sense. With it, rows that a stray quote has joined are told from one text of several lines. */
  accepts?: (row: Row) => boolean;
  /** A file with more is refused. Default: a million. */
  mostRows?: number;
}

export const mostRowsOf = ({ mostRows = MAX_ROWS }: Layout): number => mostRows;

export function checkCount(path: string, rows: number, layout: Layout): void {
  if (rows > mostRowsOf(layout))
    throw new InputError(
      `${path} has over ${mostRowsOf(layout)} rows, which is the limit. Use a sample of them.`,
    );
}

export const nameOf = (key: string) =>
  key
    .trim()
    .toLowerCase()
    .replace(/[\s-]+/g, '_');

export function rowOf(where: string, entries: [string, unknown][]): Row {
  const filled = entries
    .map(([key, value]) => [nameOf(key), typeof value === 'string' ? value.trim() : value] as const)
    .filter(([, value]) => value !== '' && value !== null && value !== undefined);
  const fields = Object.fromEntries(filled);
  const clash = filled.find(([name, value]) => name !== '' && fields[name] !== value);
  if (clash) throw new InputError(`${where}: there are two "${clash[0]}" fields. Remove one.`);
  return { where, fields };
}

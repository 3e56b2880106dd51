import { InputError, isJsonObject, messageOf } from './check.js';
import { checkCount, type Layout, mostRowsOf, nameOf, type Row, rowOf } from './rows.js';

/** JSON.parse can't be stopped part way, and a file of nothing but `{}` would fill the heap. No table of 100 MB has more. */
const MAX_BRACKETS = 5e6;

/** Counts no further than `most` + 1. */
function countOf(pattern: RegExp, text: string, most: number): number {
  let count = 0;
  while (count <= most && pattern.test(text)) count++;
  return count;
}

function jsonRow(where: string, value: unknown): Row {
  if (!isJsonObject(value)) throw new InputError(`${where}: expected an object with named fields.`);
  return rowOf(where, Object.entries(value));
}

function parseJson(where: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new InputError(`${where} is not valid JSON: ${messageOf(error)}.`);
  }
}

function lineRows(path: string, text: string, layout: Layout): Row[] {
  checkCount(path, countOf(/\S[^\r\n]*/g, text, mostRowsOf(layout)), layout);
  return text.split(/\r\n?|\n/).flatMap((line, i) => {
    const where = `${path}, line ${i + 1}`;
    return line.trim() ? [jsonRow(where, parseJson(where, line.trim()))] : [];
  });
}

/** Reads JSON Lines, a list, an object that holds one list, or a single row. */
export function jsonRows(path: string, text: string, layout: Layout): Row[] {
  if (countOf(/[[{]/g, text, MAX_BRACKETS) > MAX_BRACKETS)
    throw new InputError(
      `${path} has over ${MAX_BRACKETS} objects and lists, which is the limit. Use a sample of its rows.`,
    );
  if (/^\s*\{[^\r\n]*\},?[ \t]*[\r\n]\s*\S/.test(text)) return lineRows(path, text, layout);
  const whole = parseJson(path, text) as object;
  const lists = Array.isArray(whole) ? [whole] : Object.values(whole).filter(Array.isArray);
  const entries = lists.length === 1 && !layout.match(Object.keys(whole).map(nameOf)) ? lists[0] : [whole];
  checkCount(path, entries.length, layout);
  return entries.map((entry, i) => jsonRow(`${path}, entry ${i + 1}`, entry));
}

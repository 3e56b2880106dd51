import { InputError, messageOf } from './check.js';
import { checkCount, type Layout, nameOf, type Row, rowOf } from './rows.js';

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

/** Counts the items of the lists at `depth` before they are parsed, which for too many would take long. */
function checkEntries(path: string, text: string, depth: number, layout: Layout): void {
  for (let at = 0, open = 0, entries = 0, quoted = false; at < text.length; at++) {
    const character = text[at];
    if (character === '\\') at++;
    else if (character === '"') quoted = !quoted;
    else if (quoted) continue;
    else if (character === '[' || character === '{') entries = ++open === depth ? 1 : entries;
    else if (character === ']' || character === '}') open--;
    else if (character === ',' && open === depth) checkCount(path, ++entries, layout);
  }
}

function lineRows(path: string, text: string, layout: Layout): Row[] {
  const filled = /\S[^\r\n]*/g;
  for (let count = 1; filled.test(text); count++) checkCount(path, count, layout);
  return text.split(/\r\n?|\n/).flatMap((line, i) => {
    const where = `${path}, line ${i + 1}`;
    return line.trim() ? [jsonRow(where, parseJson(where, line.trim()))] : [];
  });
}

/** Reads JSON Lines, a list, an object that holds one list, or a single row. */
export function jsonRows(path: string, text: string, layout: Layout): Row[] {
  if (/^\s*\{[^\r\n]*\},?[ \t]*[\r\n]\s*\S/.test(text)) return lineRows(path, text, layout);
  checkEntries(path, text, /^\s*\[/.test(text) ? 1 : 2, layout);
  const whole = parseJson(path, text) as object;
  const lists = Array.isArray(whole) ? [whole] : Object.values(whole).filter(Array.isArray);
  const entries = lists.length === 1 && !layout.match(Object.keys(whole).map(nameOf)) ? lists[0] : [whole];
  return entries.map((entry, i) => jsonRow(`${path}, entry ${i + 1}`, entry));
}

import { readFile } from 'node:fs/promises';
import { join } from 'node:path';

/** A file of the report or of the playground. */
export const page = (name: string): Promise<string> => readFile(join(__dirname, '../../pages', name), 'utf8');

const IMPORT = /^import [^;]* from '\.\/([\w-]+\.js)';$/gm;

/** A page's script and all that it imports, as one module. Their top-level names must therefore differ. */
export async function inlineModules(name: string, included = new Set<string>()): Promise<string> {
  if (included.has(name)) return '';
  included.add(name);
  const source = await page(name);
  let imported = '';
  for (const [, other] of source.matchAll(IMPORT)) imported += await inlineModules(other, included);
  return imported + source.replace(IMPORT, '');
}

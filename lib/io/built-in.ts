import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The path of a file that ships in data/. */
export const builtIn = (name: string): string => join(__dirname, '../../data', name);

export const packageVersion = (): string =>
  (JSON.parse(readFileSync(join(__dirname, '../../package.json'), 'utf8')) as { version: string }).version;

import { join } from 'node:path';

/** The path of a file that ships in data/. */
export const builtIn = (name: string): string => join(__dirname, '../../data', name);

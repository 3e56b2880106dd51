import { readFile } from 'node:fs/promises';
import { join } from 'node:path';

/** A file of the report or of the playground. */
export const page = (name: string): Promise<string> => readFile(join(__dirname, '../../pages', name), 'utf8');

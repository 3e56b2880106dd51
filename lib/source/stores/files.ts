// Reading folders that other tools own. Whatever is missing, unreadable or malformed there counts as absent.
import { readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { z } from 'zod';

/** Some or all of one repository's files, as a tool keeps them. */
export interface RepositoryCopy {
  store: 'huggingface' | 'llama.cpp' | 'lm-studio' | 'ollama';
  repository: string;
  /** The branches, tags and commits that it stands for. */
  revisions: string[];
  /** From a file's path in the repository to its path on disk. */
  files: Map<string, string>;
  /** The folder that holds them under their own names, if there is one. */
  folder?: string;
}

export const namesIn = async (folder: string): Promise<string[]> =>
  (await readdir(folder).catch(() => [])).sort();

/** The paths, with slashes, of the files at most `depth` levels down. Links are followed, and hidden names skipped. */
export async function filesIn(folder: string, depth: number): Promise<string[]> {
  const found = (await namesIn(folder))
    .filter((name) => !name.startsWith('.'))
    .map(async (name) => {
      const stats = await stat(join(folder, name)).catch(() => undefined);
      if (!stats?.isDirectory()) return stats?.isFile() ? [name] : [];
      return depth > 1 ? (await filesIn(join(folder, name), depth - 1)).map((path) => `${name}/${path}`) : [];
    });
  return (await Promise.all(found)).flat();
}

export const filesByPath = async (folder: string, depth: number): Promise<Map<string, string>> =>
  new Map((await filesIn(folder, depth)).map((path) => [path, join(folder, path)]));

export const readTrimmed = async (path: string): Promise<string> =>
  (await readFile(path, 'utf8').catch(() => '')).trim();

export async function readJson<Schema extends z.ZodType>(
  path: string,
  schema: Schema,
): Promise<z.output<Schema> | undefined> {
  try {
    return schema.parse(JSON.parse(await readTrimmed(path)));
  } catch {
    return undefined;
  }
}

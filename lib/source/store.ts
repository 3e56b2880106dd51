import { existsSync } from 'node:fs';
import { mkdir, readdir, rename } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { InputError, messageOf } from '../io/check.js';
import { writeFailure } from '../io/whole-file.js';

export const defaultCacheDir = (): string =>
  process.env.MOLACE_CACHE_DIR || join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'molace-cpp');

/** The model in a finished folder of the cache: its only GGUF file, or the first shard. */
export async function storedModel(folder: string): Promise<string | undefined> {
  const name = existsSync(folder)
    ? (await readdir(folder)).sort().find((file) => /\.gguf$/i.test(file))
    : undefined;
  return name && join(folder, name);
}

async function lockFolder(folder: string, signal?: AbortSignal): Promise<() => Promise<void>> {
  const { lock } = await import('proper-lockfile');
  await mkdir(dirname(folder), { recursive: true });
  for (;;) {
    try {
      return await lock(folder, { realpath: false, stale: 5000, onCompromised: () => undefined });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ELOCKED') throw error;
      await setTimeout(250, undefined, { signal });
    }
  }
}

async function fillLocked(
  folder: string,
  fill: (draft: string) => Promise<void>,
  signal?: AbortSignal,
): Promise<void> {
  const unlock = await lockFolder(folder, signal).catch((error: NodeJS.ErrnoException) => {
    if (!error.syscall) throw error;
    throw new InputError(`${messageOf(writeFailure(folder, error))} Name another cache folder.`);
  });
  try {
    if (await storedModel(folder)) return;
    const draft = `${folder}.partial`;
    await mkdir(draft, { recursive: true });
    await fill(draft);
    await rename(draft, folder);
  } finally {
    await unlock().catch(() => undefined);
  }
}

/**
 * Returns the model in `folder`, which `fill` makes if it is missing. One process at a time fills a draft, which
 * takes the folder's name only when whole, and which outlives a failure so that the next try can resume.
 */
export async function storeModel(
  folder: string,
  fill: (draft: string) => Promise<void>,
  signal?: AbortSignal,
): Promise<string> {
  const stored = await storedModel(folder);
  if (stored) return stored;
  try {
    await fillLocked(folder, fill, signal);
  } catch (error) {
    // While this process was suspended, another may have taken its lock and finished.
    if (!(await storedModel(folder))) throw error;
  }
  return (await storedModel(folder)) as string;
}

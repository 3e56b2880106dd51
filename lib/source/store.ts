// Our own cache of downloaded and imported models.
import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { InputError, messageOf } from '../io/check.js';
import { writeFailure } from '../io/whole-file.js';
import { type Checksums, damagedFile, recordChecksums } from './checksums.js';
import type { Observer } from './located.js';
import { isGgufName } from './names.js';

export const defaultCacheDir = (): string =>
  process.env.MOLACE_CACHE_DIR || join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'molace-cpp');

/** The model in a finished folder of the cache: its only GGUF file, or the first shard. */
export async function storedModel(folder: string): Promise<string | undefined> {
  const name = existsSync(folder) ? (await readdir(folder)).sort().find(isGgufName) : undefined;
  return name && join(folder, name);
}

/** The same, but a model that has been damaged since it was stored is deleted, so that it will be made again. */
export async function intactModel(
  folder: string,
  { signal, onNotice }: Observer,
): Promise<string | undefined> {
  const damaged = await damagedFile(folder, signal);
  if (damaged) {
    onNotice?.(`${damaged} no longer matches its checksum, so it is dropped from the cache.`);
    await rm(folder, { recursive: true, force: true });
  }
  return storedModel(folder);
}

/** Puts a model's files in a folder, and returns those of their checksums that it knows. */
type Fill = (draft: string) => Promise<Checksums | void>;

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

async function fillLocked(folder: string, fill: Fill, signal?: AbortSignal): Promise<void> {
  const unlock = await lockFolder(folder, signal).catch((error: NodeJS.ErrnoException) => {
    if (!error.syscall) throw error;
    throw new InputError(`${messageOf(writeFailure(folder, error))} Name another cache folder.`);
  });
  try {
    if (await storedModel(folder)) return;
    const draft = `${folder}.partial`;
    await mkdir(draft, { recursive: true });
    await recordChecksums(draft, (await fill(draft)) ?? {}, signal);
    await rename(draft, folder);
  } finally {
    await unlock().catch(() => undefined);
  }
}

/**
 * Returns the model in `folder`, which `fill` makes if it is missing. One process at a time fills a draft, which
 * takes the folder's name only when whole, and which outlives a failure so that the next try can resume.
 */
export async function storeModel(folder: string, fill: Fill, signal?: AbortSignal): Promise<string> {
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

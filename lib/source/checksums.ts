// The checksums of the models in our cache. Hashing gigabytes would slow every load, so a file is hashed again only
// when its size or its time of modification has changed.
import { createHash, type Hash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { writeWhole } from '../io/whole-file.js';
import { isGgufName } from './names.js';
import { readJson } from './stores/files.js';

const RECORD = 'checksums.json';

/** SHA-256, by the name of the file. */
export type Checksums = Partial<Record<string, string>>;

const recordSchema = z.array(z.object({ name: z.string(), sha256: z.string(), stamp: z.string() }));

/** Empty for a folder that has no record. */
export const recordedChecksums = async (folder: string) =>
  (await readJson(join(folder, RECORD), recordSchema)) ?? [];

const stampOf = (path: string) =>
  stat(path).then(
    ({ size, mtimeMs }) => `${size} ${mtimeMs}`,
    () => undefined,
  );

/** Adds a file to a hash, and returns the number of bytes that it read. */
export async function hashFile(path: string, hash: Hash, signal?: AbortSignal): Promise<number> {
  const stream = createReadStream(path, { highWaterMark: 2 ** 20, signal });
  for await (const chunk of stream) hash.update(chunk as Buffer);
  return stream.bytesRead;
}

async function sha256Of(path: string, signal?: AbortSignal): Promise<string> {
  const hash = createHash('sha256');
  await hashFile(path, hash, signal);
  return hash.digest('hex');
}

export async function recordChecksums(folder: string, known: Checksums, signal?: AbortSignal): Promise<void> {
  const record = [];
  for (const name of (await readdir(folder)).filter(isGgufName)) {
    const path = join(folder, name);
    record.push({ name, sha256: known[name] ?? (await sha256Of(path, signal)), stamp: await stampOf(path) });
  }
  await writeWhole(join(folder, RECORD), JSON.stringify(record));
}

/** The path of a file in `folder` that is missing, or that is not what it was. */
export async function damagedFile(folder: string, signal?: AbortSignal): Promise<string | undefined> {
  const record = await recordedChecksums(folder);
  for (const entry of record) {
    const path = join(folder, entry.name);
    const stamp = await stampOf(path);
    if (stamp === entry.stamp) continue;
    if (!stamp || (await sha256Of(path, signal)) !== entry.sha256) return path;
    entry.stamp = stamp;
    // In a cache that can't be written, the file is only hashed again next time.
    await writeWhole(join(folder, RECORD), JSON.stringify(record)).catch(() => undefined);
  }
  return undefined;
}

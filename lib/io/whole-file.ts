import { randomUUID } from 'node:crypto';
import { mkdtemp, open, rename, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** A system error as one plain sentence. Any other error stays as it is. */
export function writeFailure(path: string, error: unknown): unknown {
  const { syscall, message } = error as NodeJS.ErrnoException;
  return syscall ? new Error(`Could not write ${path} (${message.split(',')[0]}).`, { cause: error }) : error;
}

/** Has `write` make a file under another name, so that no reader, and no crash, ever meets half of it. */
export async function makeWhole(path: string, write: (partial: string) => Promise<void>): Promise<void> {
  const partial = `${path}.${randomUUID().slice(0, 8)}.partial`;
  try {
    await write(partial);
    const file = await open(partial, 'r+');
    await file.sync().finally(() => file.close());
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true }).catch(() => undefined);
    throw writeFailure(path, error);
  }
}

export const writeWhole = (
  path: string,
  data: string | Uint8Array | AsyncIterable<Uint8Array>,
): Promise<void> => makeWhole(path, (partial) => writeFile(partial, data));

/** Lends `use` an empty folder, which is deleted afterwards. */
export async function inScratchFolder<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), 'molace-cpp-'));
  return use(folder).finally(() => rm(folder, { recursive: true, force: true }));
}

import { randomUUID } from 'node:crypto';
import { rename, rm, writeFile } from 'node:fs/promises';

/** Writes a file so that no reader, and no crash, ever meets half of it. */
export async function writeWhole(path: string, data: string | AsyncIterable<Uint8Array>): Promise<void> {
  const partial = `${path}.${randomUUID().slice(0, 8)}.partial`;
  try {
    await writeFile(partial, data, { flush: true });
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true }).catch(() => undefined);
    const { syscall, message } = error as NodeJS.ErrnoException;
    throw syscall
      ? new Error(`Could not write ${path} (${message.split(',')[0]}).`, { cause: error })
      : error;
  }
}

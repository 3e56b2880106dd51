import { isUtf8 } from 'node:buffer';
import { type FileHandle, readFile, stat } from 'node:fs/promises';
import { InputError } from './check.js';

const MAX_TEXT_BYTES = 100e6;

/** The size of a file that the user named, or an error that says why it is none. */
export async function fileSize(path: string): Promise<number> {
  const stats = await stat(path).catch((error: NodeJS.ErrnoException) => {
    throw new InputError(error.code === 'ENOENT' ? `${path} does not exist. Check the path.` : error.message);
  });
  if (!stats.isFile()) throw new InputError(`${path} is not a file. Check the path.`);
  return stats.size;
}

/** A text file that the user named, less its byte order mark. */
export async function readText(path: string): Promise<string> {
  const size = await fileSize(path);
  if (size > MAX_TEXT_BYTES)
    throw new InputError(`${path} is ${formatBytes(size)}; the limit is ${formatBytes(MAX_TEXT_BYTES)}.`);
  const bytes = await readFile(path);
  if (!isUtf8(bytes))
    throw new InputError(`${path} is not UTF-8 text. Save it again as UTF-8, and a spreadsheet as CSV.`);
  return new TextDecoder().decode(bytes);
}

/** The result has memory of its own, so it can be viewed as any typed array. */
export async function readBytes(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}

export const formatBytes = (bytes: number): string =>
  bytes >= 1e9 ? `${(bytes / 1e9).toFixed(1)} GB` : `${(bytes / 1e6).toFixed(bytes < 1e7 ? 1 : 0)} MB`;

import { accessSync, constants, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';

/** Fails before the work rather than after it, and keeps a result from replacing one of its own inputs. */
export function checkOutput(path: string, inputs: readonly (string | undefined)[]): void {
  const stats = (file: string) => statSync(file, { throwIfNoEntry: false });
  const existing = stats(path);
  if (existing?.isDirectory()) throw new Error(`${path} is a folder. Give a file name.`);
  if (
    existing &&
    inputs.some((input) => input && stats(input)?.ino === existing.ino && stats(input)?.dev === existing.dev)
  ) {
    throw new Error(`${path} is one of the inputs. Give another file name.`);
  }
  try {
    accessSync(dirname(resolve(path)), constants.W_OK);
  } catch {
    throw new Error(`Can't write ${path}: its folder is missing or read-only. Give another path.`);
  }
}

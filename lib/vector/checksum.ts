// A vector file holds the SHA-256 of all its bytes, taken with zeros in the place of that checksum's 64 digits.
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { InputError } from '../io/check.js';
import { writeWhole } from '../io/whole-file.js';
import type { Metadata } from '../native/addon.js';
import { type Gguf, ggufPieces, type TensorSource } from '../native/gguf.js';

const KEY = 'molace.checksum';
const BLANK = '0'.repeat(64);
/** Between a key and its text, GGUF has the value's type and its length. */
const TYPE_AND_LENGTH_BYTES = 12;

/** Puts `digits` in the checksum's place. */
function fillIn(file: Buffer, digits: string): Buffer {
  file.write(digits, file.indexOf(KEY) + KEY.length + TYPE_AND_LENGTH_BYTES, 'latin1');
  return file;
}

const checksumOf = (file: Buffer) => createHash('sha256').update(fillIn(file, BLANK)).digest('hex');

export async function writeWithChecksum(
  path: string,
  metadata: Metadata,
  tensors: readonly TensorSource[],
): Promise<void> {
  // It comes first, so that no text in the file can be taken for its key.
  const file = await buffer(ggufPieces({ [KEY]: BLANK, ...metadata }, tensors));
  await writeWhole(path, fillIn(file, checksumOf(file)));
}

/** Files of earlier releases and of other tools have none, and pass. */
export async function verifyChecksum({ path, metadata }: Gguf): Promise<void> {
  if (KEY in metadata && metadata[KEY] !== checksumOf(await readFile(path)))
    throw new InputError(`${path} is damaged: it does not match its checksum. Extract the vector again.`);
}

import { open } from 'node:fs/promises';
import { InputError, messageOf } from '../io/check.js';
import { fileSize, formatBytes, readBytes } from '../io/file-bytes.js';
import { writeWhole } from '../io/whole-file.js';
import type { Metadata, StoredMetadata, StoredTensor, TensorEntry } from './addon.js';
import { addon } from './load.js';

const ALIGNMENT = 32;

export interface Gguf {
  path: string;
  bytes: number;
  metadata: StoredMetadata;
  tensors: StoredTensor[];
}

/** Reads a file's header, and checks that the tensors it promises are there. */
export async function readGguf(path: string): Promise<Gguf> {
  const bytes = await fileSize(path);
  const file = await open(path);
  const magic = await readBytes(file, 0, 4).finally(() => file.close());
  if (magic.toString('latin1') !== 'GGUF')
    throw new InputError(`${path} is not a GGUF file. Check the path.`);

  const header = await addon()
    .readGguf(path)
    .catch((error: unknown) => {
      throw new InputError(`${path} is cut off or damaged: ${messageOf(error)}. Get a new copy.`);
    });
  const needed = header.tensors.reduce((end, tensor) => Math.max(end, tensor.offset + tensor.bytes), 0);
  if (bytes < needed) {
    throw new InputError(
      `${path} is cut off: it has ${bytes} of ${needed} bytes (${formatBytes(needed)}). Get a new copy.`,
    );
  }
  return { path, bytes, ...header };
}

export interface TensorSource extends TensorEntry {
  data: (bytes: number) => AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export const bytesOf = (array: ArrayBufferView): Uint8Array =>
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength);

export function floatTensor(name: string, values: Float32Array, shape = [values.length]): TensorSource {
  return { name, type: 'f32', shape, data: () => [bytesOf(values)] };
}

/** Streams a GGUF file to disk, one piece of a tensor at a time. */
export async function writeGguf(
  path: string,
  metadata: Metadata,
  sources: readonly TensorSource[],
): Promise<void> {
  const { header, tensors } = addon().ggufHeader(metadata, sources);
  async function* content() {
    yield header;
    for (const [i, { name, bytes }] of tensors.entries()) {
      let written = 0;
      for await (const piece of sources[i].data(bytes)) {
        written += piece.length;
        yield piece;
      }
      if (written !== bytes)
        throw new InputError(`The tensor ${name} has ${written} bytes, but its shape needs ${bytes}.`);
      yield new Uint8Array((ALIGNMENT - (bytes % ALIGNMENT)) % ALIGNMENT);
    }
  }
  await writeWhole(path, content());
}

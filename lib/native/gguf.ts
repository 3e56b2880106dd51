import { open } from 'node:fs/promises';
import { InputError, messageOf } from '../io/check.js';
import { fileSize, formatBytes, readBytes } from '../io/file-bytes.js';
import { writeWhole } from '../io/whole-file.js';
import type { Metadata, StoredMetadata, StoredTensor, TensorEntry } from './addon.js';
import { addon } from './load.js';

const ALIGNMENT = 32;

/** How files that get mistaken for a GGUF model begin. */
const LOOKALIKES: [RegExp, string][] = [
  [/^version https:\/\/git-lfs/, 'it is a pointer that git left in its place. Run "git lfs pull"'],
  [/^\s*<(!doctype|html)/i, "it is a web page. Give the page's address as the model"],
  [/^[^]{8}\{\s*"/, 'it holds safetensors. Give the folder that it lies in'],
  [/^(lmgg|fmgg|tjgg)/, 'it has the older GGML format. Get a GGUF copy'],
];

export interface GgufHeader {
  metadata: StoredMetadata;
  tensors: StoredTensor[];
  /** How the vocabulary spells the start and the end of a text. */
  specialTokens?: { bos: string; eos: string };
}

export interface Gguf extends GgufHeader {
  path: string;
  bytes: number;
}

/** Reads the header from a file that may hold no more than that. */
export const readGgufHeader = (path: string): Promise<GgufHeader> => addon().readGguf(path);

/** Reads a file's header, and checks that the tensors it promises are there. */
export async function readGguf(path: string): Promise<Gguf> {
  const bytes = await fileSize(path);
  const file = await open(path);
  const start = (await readBytes(file, 0, 32).finally(() => file.close())).toString('latin1');
  if (!start.startsWith('GGUF')) {
    const lookalike = LOOKALIKES.find(([pattern]) => pattern.test(start))?.[1];
    throw new InputError(`${path} is not a GGUF file${lookalike ? `: ${lookalike}` : '. Check the path'}.`);
  }

  const header = await readGgufHeader(path).catch((error: unknown) => {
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

/** The bytes of a GGUF file, one piece of a tensor at a time. */
export async function* ggufPieces(
  metadata: Metadata,
  sources: readonly TensorSource[],
): AsyncGenerator<Uint8Array> {
  const { header, tensors } = addon().ggufHeader(metadata, sources);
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

export const writeGguf = (
  path: string,
  metadata: Metadata,
  sources: readonly TensorSource[],
): Promise<void> => writeWhole(path, ggufPieces(metadata, sources));

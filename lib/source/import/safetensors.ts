import { open, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { InputError } from '../../io/check.js';
import { fileSize, readBytes } from '../../io/file-bytes.js';
import { isSafetensors } from './source-files.js';

const MAX_HEADER_BYTES = 100e6;

const count = z.int().nonnegative();
const headerSchema = z.record(
  z.string(),
  z.object({ dtype: z.string(), shape: z.array(count), data_offsets: z.tuple([count, count]) }),
);

export interface SafeTensor {
  name: string;
  dtype: string;
  /** The outermost dimension first. */
  shape: number[];
  path: string;
  offset: number;
  bytes: number;
}

async function listFile(path: string): Promise<SafeTensor[]> {
  const damaged = new InputError(`${path} is cut off or is not a safetensors file. Get a new copy.`);
  const size = await fileSize(path);
  const file = await open(path);
  try {
    const length = Number((await readBytes(file, 0, 8)).readBigUInt64LE());
    if (length > Math.min(size, MAX_HEADER_BYTES)) throw damaged;
    const header = JSON.parse((await readBytes(file, 8, length)).toString()) as Record<string, unknown>;
    delete header.__metadata__;
    return Object.entries(headerSchema.parse(header)).map(([name, { dtype, shape, data_offsets }]) => {
      const [begin, end] = data_offsets;
      if (end < begin || 8 + length + end > size) throw damaged;
      return { name, dtype, shape, path, offset: 8 + length + begin, bytes: end - begin };
    });
  } catch {
    throw damaged;
  } finally {
    await file.close();
  }
}

/** The tensors of all of a folder's weight files. */
export async function listTensors(folder: string): Promise<SafeTensor[]> {
  const names = (await readdir(folder)).filter(isSafetensors).sort();
  if (names.length === 0)
    throw new InputError(`${folder} has no model.safetensors. Give a model's folder or a GGUF file.`);
  return (await Promise.all(names.map((name) => listFile(join(folder, name))))).flat();
}

export async function* readPieces(tensor: SafeTensor, pieceBytes: number): AsyncGenerator<Buffer> {
  const file = await open(tensor.path);
  try {
    for (let at = 0; at < tensor.bytes; at += pieceBytes) {
      yield await readBytes(file, tensor.offset + at, Math.min(pieceBytes, tensor.bytes - at));
    }
  } finally {
    await file.close();
  }
}

function halfToFloat(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const sign = bits >> 15 ? -1 : 1;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  const size = exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15);
  return sign * size;
}

/** Widens 16-bit numbers to the bytes of 32-bit floats. */
export function widen(dtype: string, bytes: Buffer): Uint8Array {
  if (dtype === 'F32') return bytes;
  const halves = new Uint16Array(bytes.buffer, bytes.byteOffset, bytes.length >> 1);
  const wide =
    dtype === 'BF16'
      ? Uint32Array.from(halves, (bits) => bits << 16)
      : Float32Array.from(halves, halfToFloat);
  return new Uint8Array(wide.buffer);
}

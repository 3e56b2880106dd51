import { readdir, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { InputError, messageOf } from '../../io/check.js';
import type { Watch } from '../../io/progress.js';
import { makeWhole } from '../../io/whole-file.js';
import type { Metadata } from '../../native/addon.js';
import { writeGguf } from '../../native/gguf.js';
import { addon } from '../../native/load.js';
import { watched } from '../../native/watched.js';
import { defaultThreads } from '../../native/threads.js';
import { llamaMetadata, llamaTensors, readConfig } from './llama.js';
import { listTensors } from './safetensors.js';
import { tokenizerMetadata } from './tokenizer.js';

/** llama.cpp's `llama_ftype` for each quant that can be made without an importance matrix. */
const FILE_TYPES: Partial<Record<string, number>> = {
  F32: 0,
  F16: 1,
  BF16: 32,
  Q8_0: 7,
  Q6_K: 18,
  Q5_K_M: 17,
  Q5_0: 8,
  Q4_K_M: 15,
  Q4_0: 2,
  Q3_K_M: 12,
  Q2_K: 10,
};

export async function quantize(from: string, to: string, quant: string, watch: Watch = {}): Promise<void> {
  const options = { fileType: fileTypeOf(quant), threads: defaultThreads() };
  await watched('quantize', watch, (control) =>
    addon()
      .quantize(from, to, options, control)
      .catch((error: unknown) => {
        throw new InputError(`${messageOf(error)}. Check the weights, and that the disk has room.`);
      }),
  );
}

function fileTypeOf(quant: string): number {
  const fileType = FILE_TYPES[quant];
  if (fileType !== undefined) return fileType;
  throw new InputError(`Can't make a ${quant} quant. Name one of: ${Object.keys(FILE_TYPES).join(', ')}.`);
}

export interface ImportPlan {
  metadata: Metadata;
  /** Writes the model's GGUF file into a draft folder of the cache. */
  write: (draft: string, watch: Watch) => Promise<void>;
}

/** Checks all that can be checked without the weights. */
export async function planImport(folder: string, name: string, quant: string): Promise<ImportPlan> {
  fileTypeOf(quant);
  const config = await readConfig(folder);
  const metadata = {
    ...llamaMetadata(config),
    'general.name': name,
    ...(await tokenizerMetadata(folder, config.vocab_size)),
  };

  async function write(draft: string, watch: Watch): Promise<void> {
    const tensors = await listTensors(folder);
    const total = tensors.reduce((sum, { bytes }) => sum + bytes, 0);
    let done = 0;
    const sources = llamaTensors(tensors, config, (bytes) => {
      watch.signal?.throwIfAborted();
      watch.onProgress?.({ stage: 'import', done: (done += bytes), total });
    });
    // A killed import leaves files as large as the model, so they go before more are written.
    for (const file of await readdir(draft)) if (file.endsWith('.partial')) await rm(join(draft, file));
    const unquantized = join(draft, 'unquantized.partial');
    try {
      await writeGguf(unquantized, metadata, sources);
      await makeWhole(join(draft, `${basename(name)}-${quant}.gguf`), (to) =>
        quantize(unquantized, to, quant, watch),
      );
    } finally {
      await rm(unquantized, { force: true });
    }
  }
  return { metadata, write };
}

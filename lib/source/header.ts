import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { InputError } from '../io/check.js';
import { readBytes } from '../io/file-bytes.js';
import { bytesOf, type Gguf, type GgufHeader, readGguf } from '../native/gguf.js';
import { isKnownArchitecture, whyUnsteerable, WRITES_NO_TEXT } from './architectures.js';

const SAMPLE_BYTES = 4096;

/** What a model's files say of it, read without loading it. */
export interface ModelHeader {
  path: string;
  shards: Gguf[];
  architecture: string;
  name: string | undefined;
  bytes: number;
  layers: number;
  width: number;
  trainedContext: number;
  /** Of the 16-bit attention cache. */
  bytesPerToken: number;
  hasTemplate: boolean;
}

/** All files of a model that may be split, given any one of them. */
export function shardNames(path: string): string[] {
  const [, stem, count] = /^(.*)-\d{5}-of-(\d{5})\.gguf$/.exec(path) ?? [];
  if (!count) return [path];
  return Array.from(
    { length: Number(count) },
    (_, i) => `${stem}-${String(i + 1).padStart(5, '0')}-of-${count}.gguf`,
  );
}

/** All files of a model, given the first. */
export async function readShards(path: string): Promise<Gguf[]> {
  const first = await readGguf(path);
  const { metadata } = first;
  const names = Number(metadata['split.count']) > 1 ? shardNames(path) : [path];
  if (Number(metadata['split.no']) > 0)
    throw new InputError(`${path} is a later part of a split model. Load ${names[0]}.`);
  const missing = names.find((name) => !existsSync(name));
  if (missing) throw new InputError(`${path} is part of a split model, which also needs ${missing}.`);
  return [first, ...(await Promise.all(names.slice(1).map(readGguf)))];
}

/** What a GGUF file is, and what to do about it, if it is something other than a model. */
export function otherKind({ metadata }: GgufHeader): string | undefined {
  const [architecture, type] = [metadata['general.architecture'], metadata['general.type']];
  if (architecture === 'controlvector') return 'a steering vector, not a model. Pass it as the vector';
  if (architecture === 'clip' || type === 'mmproj')
    return 'a projector for images or sound, not a model. Give the model that it came with';
  if (type === 'adapter')
    return "a LoRA adapter, not a model. Merge it into its model with llama.cpp's llama-export-lora";
  if (type === 'imatrix') return 'an importance matrix, not a model. Give the model that it was made for';
  return undefined;
}

/** Describes any language model, whether or not it can be steered. */
export function headerOf(shards: Gguf[]): ModelHeader {
  const [{ path, metadata }] = shards;
  const kind = otherKind(shards[0]);
  if (kind) throw new InputError(`${path} is ${kind}.`);
  const architecture = String(metadata['general.architecture']);
  // Some values are given layer by layer.
  const value = (key: string, layer = 0) => {
    const stored = metadata[`${architecture}.${key}`];
    if (typeof stored === 'string') return undefined;
    return typeof stored === 'object' ? stored[layer] : stored;
  };
  const layers = value('block_count') ?? 0;
  const width = value('embedding_length') ?? 0;
  if (!(layers >= 2 && layers <= 1024 && width > 0)) {
    throw new InputError(
      `${path} holds no language model of two or more blocks (its architecture is ${architecture}).`,
    );
  }

  // ggml checks these only in the middle of a decode, by aborting.
  const bad = Object.keys(metadata).find((key) => key.endsWith('_epsilon') && !(Number(metadata[key]) >= 0));
  if (bad) throw new InputError(`${path} is damaged: ${bad} is ${String(metadata[bad])}. Get a new copy.`);

  let bytesPerToken = 0;
  for (let layer = 0; layer < layers; layer++) {
    const heads = value('attention.head_count', layer);
    if (!heads) continue;
    const headSize =
      (value('attention.key_length') ?? width / heads) + (value('attention.value_length') ?? width / heads);
    bytesPerToken += 2 * (value('attention.head_count_kv', layer) ?? heads) * headSize;
  }
  return {
    path,
    shards,
    architecture,
    name: metadata['general.name']?.toString(),
    bytes: shards.reduce((sum, shard) => sum + shard.bytes, 0),
    layers,
    width,
    trainedContext: value('context_length') || Infinity,
    bytesPerToken,
    hasTemplate: 'tokenizer.chat_template' in metadata,
  };
}

function knownObstacle({ architecture, shards }: ModelHeader): string | undefined {
  const seesAhead = shards[0].metadata[`${architecture}.attention.causal`] === 0;
  return whyUnsteerable(architecture) ?? (seesAhead ? WRITES_NO_TEXT : undefined);
}

/** Why a model can't be steered, as far as that shows without loading it. */
export async function obstacleOf(header: ModelHeader): Promise<string | undefined> {
  const obstacle = knownObstacle(header);
  if (obstacle || (await isKnownArchitecture(header.architecture))) return obstacle;
  return 'this version of llama.cpp does not know its architecture';
}

export function refuseFor({ architecture }: ModelHeader, obstacle: string | undefined): void {
  if (obstacle)
    throw new InputError(`This ${architecture} model can't be steered: ${obstacle}. Use another model.`);
}

/** Describes a model that is about to be loaded, and refuses one that is known not to work. */
export async function readHeader(path: string): Promise<ModelHeader> {
  const header = headerOf(await readShards(path));
  refuseFor(header, knownObstacle(header));
  return header;
}

/**
 * Identifies a model wherever it lies: its metadata, the template included, and a sample of every tensor.
 * A fine-tune that changed any tensor's values throughout differs in that tensor's sample.
 */
export async function fingerprint({ shards }: ModelHeader): Promise<string> {
  const hash = createHash('sha256');
  for (const { path, metadata, tensors } of shards) {
    for (const [key, value = ''] of Object.entries(metadata)) {
      hash.update(key).update(typeof value === 'object' ? bytesOf(value) : String(value));
    }
    const file = await open(path);
    const samples = await Promise.all(
      tensors.map(({ offset, bytes }) => {
        const length = Math.min(bytes, SAMPLE_BYTES);
        return readBytes(file, offset + Math.floor((bytes - length) / 2), length);
      }),
    ).finally(() => file.close());
    hash.update(JSON.stringify(tensors));
    for (const sample of samples) hash.update(sample);
  }
  return hash.digest('hex');
}

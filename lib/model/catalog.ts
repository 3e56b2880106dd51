// What can be learnt about models without loading them.
import { check, messageOf } from '../io/check.js';
import type { Gguf } from '../native/gguf.js';
import { addon } from '../native/load.js';
import { headerOf, type ModelHeader, obstacleOf, readShards } from '../source/header.js';
import type { ListedModel } from '../source/list.js';
import type { Located } from '../source/located.js';
import { locate, type PullOptions } from '../source/pull.js';
import { defaultCacheDir } from '../source/store.js';
import { parameterCount } from './memory.js';
import { pullSchema, sourceSchema } from './options.js';

export interface ModelDescription {
  /** Absent if the model has yet to be downloaded or imported. */
  path?: string;
  name?: string;
  architecture: string;
  /** This and `types` are absent where they can't be told without the weights. */
  parameters?: number;
  layers: number;
  width: number;
  trainedContext: number;
  /** How the weights are stored, such as `q4_K`. */
  types?: string[];
  /** On disk, or else at the model's source. */
  fileBytes: number;
  cachePerTokenBytes: number;
  chatTemplate: boolean;
  /** Whether it can reason before it answers. */
  thinks: boolean;
  callsTools: boolean;
  /** Why its chat template can't be run, which leaves only raw prompts. */
  templateProblem?: string;
  steerable: boolean;
  steeringProblem?: string;
  /** Whether the cache holds its calibration, so that a steered answer starts at once. */
  calibrated: boolean;
}

const listSchema = pullSchema.pick({ cacheDir: true, signal: true });

async function abilitiesOf({ metadata, specialTokens = { bos: '', eos: '' } }: Gguf) {
  const abilities = (key: string) => addon().templateAbilities(String(metadata[key] ?? ''), specialTokens);
  // Some models have a second template, for requests with tools.
  const forTools = 'tokenizer.chat_template.tool_use';
  try {
    const usual = await abilities('tokenizer.chat_template');
    return forTools in metadata ? { ...usual, callsTools: (await abilities(forTools)).callsTools } : usual;
  } catch (error) {
    return { thinks: false, callsTools: false, templateProblem: messageOf(error) };
  }
}

function weightsOf(header: ModelHeader): Pick<ModelDescription, 'parameters' | 'types'> {
  const tensors = header.shards.flatMap((shard) => shard.tensors);
  const isComplete = tensors.length >= Number(header.shards[0].metadata['split.tensors.count'] ?? 1);
  return isComplete
    ? { parameters: parameterCount(header), types: [...new Set(tensors.map(({ type }) => type))] }
    : {};
}

/** `source` is the name under which the model was located. */
export async function describeLocated(
  located: Located,
  source: string,
  cacheDir = defaultCacheDir(),
): Promise<ModelDescription> {
  const { isCalibrated } = await import('../source/list.js');
  const onDisk = typeof located === 'string';
  const header = headerOf(
    onDisk
      ? await readShards(located)
      : [{ ...(await located.preview()), path: source, bytes: located.bytes }],
  );
  const { name, architecture, layers, width, trainedContext, shards } = header;
  const steeringProblem = await obstacleOf(header);
  return {
    path: onDisk ? located : undefined,
    name,
    architecture,
    ...weightsOf(header),
    layers,
    width,
    trainedContext,
    fileBytes: header.bytes,
    cachePerTokenBytes: header.bytesPerToken,
    chatTemplate: header.hasTemplate,
    ...(await abilitiesOf(shards[0])),
    steerable: !steeringProblem,
    steeringProblem,
    calibrated: onDisk && (await isCalibrated(header, cacheDir)),
  };
}

/** Checks a caller's arguments, and finds the model. */
export const locateModel = async (source: string, options: PullOptions): Promise<Located> =>
  locate(check(sourceSchema, source, 'the model'), check(pullSchema, options, 'options'));

/** Says what a model can do. Of one that is not on this machine, it fetches no more than the header. */
export const inspectModel = async (source: string, options: PullOptions = {}): Promise<ModelDescription> =>
  describeLocated(await locateModel(source, options), source, options.cacheDir);

/** The models on this machine: ours, and those of Ollama, LM Studio, llama.cpp and Hugging Face's tools. */
export async function listModels(
  options: Pick<PullOptions, 'cacheDir' | 'signal'> = {},
): Promise<ListedModel[]> {
  const { cacheDir = defaultCacheDir(), signal } = check(listSchema, options, 'options');
  return (await import('../source/list.js')).modelsOnDisk(cacheDir, signal);
}

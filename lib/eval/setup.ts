// What an evaluation was run with, and the command that runs it again.
import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { packageVersion } from '../io/built-in.js';
import { Model, type ModelInfo } from '../model/model.js';
import type { SteeringOptions } from '../model/options.js';
import { bytesOf } from '../native/gguf.js';
import { readHeader } from '../source/header.js';
import { helps } from '../vector/calibration.js';
import type { Vector } from '../vector/vector.js';
import { BUILT_IN_ITEMS, type Selection } from './items.js';
import { publicUrl, type RemoteJudge } from './remote-judge.js';

export interface FileRecord {
  path: string;
  sha256: string;
}

export interface Setup extends Selection {
  /** Of this package. */
  version: string;
  /** Identifies the model's files, wherever they lie. */
  fingerprint: string;
  /** The quantisation: the bytes of weights of each type, the largest first. */
  weightTypes: Record<string, number>;
  data: FileRecord[];
  /** Whether those are the built-in items. */
  builtIn: boolean;
  wordings?: FileRecord;
  pushback: boolean;
  thinkingBudget: number;
  /** A file or a URL, without its key. Absent where the model judged itself, or nothing was judged. */
  judge?: { source: string; model?: string };
  /** Absent where no method steered. */
  steering?: {
    /** As they were given: one that is absent had its default. */
    options: Omit<SteeringOptions, 'vector'>;
    /** The gate that `molace` used. It is `none` where calibration showed no gain, so that it answered plainly. */
    gate: NonNullable<SteeringOptions['gate']> | 'fixed' | 'none';
    /** A hash of the vector's directions and calibration. */
    vectorId: string;
    vectorFile?: string;
  };
}

interface RecordedOptions extends Selection {
  data?: string[];
  wordings?: string;
  pushback: boolean;
  thinkingBudget: number;
  judge?: Model | RemoteJudge;
}

export function identityOf({ directions, calibration }: Vector): string {
  const hash = createHash('sha256').update(JSON.stringify(calibration ?? null));
  for (const [layer, direction] of directions) hash.update(String(layer)).update(bytesOf(direction));
  return hash.digest('hex');
}

const recordFile = async (path: string): Promise<FileRecord> => ({
  path,
  sha256: createHash('sha256')
    .update(await readFile(path))
    .digest('hex'),
});

async function weightTypesOf(path: string): Promise<Record<string, number>> {
  const sizes = new Map<string, number>();
  for (const { type, bytes } of (await readHeader(path)).shards.flatMap(({ tensors }) => tensors))
    sizes.set(type, (sizes.get(type) ?? 0) + bytes);
  return Object.fromEntries([...sizes].sort(([, a], [, b]) => b - a));
}

function recordSteering(options: SteeringOptions, vector: Vector): Setup['steering'] {
  const byDefault = vector.calibration && helps(vector.calibration) ? 'reference' : 'none';
  const gate = options.strength === undefined ? (options.gate ?? byDefault) : 'fixed';
  return { options, gate, vectorId: identityOf(vector) };
}

const recordJudge = (judge: Model | RemoteJudge) =>
  judge instanceof Model ? { source: judge.info.path } : { source: publicUrl(judge.url), model: judge.model };

export async function recordSetup(
  model: Model,
  vector: Vector | undefined,
  call: RecordedOptions,
): Promise<Setup> {
  const { data, wordings, judge, limit, split, situations, pushback, thinkingBudget } = call;
  return {
    version: packageVersion(),
    fingerprint: await model.fingerprint(),
    weightTypes: await weightTypesOf(model.info.path),
    data: await Promise.all((data ?? BUILT_IN_ITEMS).map(recordFile)),
    builtIn: data === undefined,
    wordings: wordings === undefined ? undefined : await recordFile(wordings),
    limit,
    split,
    situations,
    pushback,
    thinkingBudget,
    judge: judge && recordJudge(judge),
    steering: vector && recordSteering(model.steering || {}, vector),
  };
}

/** As a POSIX shell takes it. */
const quoted = (word: string) => (/^[\w./:=,+@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

export function commandOf(model: ModelInfo, methods: readonly string[], setup: Setup): string {
  const { gate, steer, layer, alphas, sigma, strength } = setup.steering?.options ?? {};
  const flags = {
    methods: methods.join(),
    data: setup.builtIn ? [] : setup.data.map(({ path }) => path),
    wordings: setup.wordings?.path,
    situation: setup.situations,
    split: setup.split,
    limit: setup.limit,
    judge: setup.judge?.source,
    'judge-model': setup.judge?.model,
    'thinking-budget': setup.thinkingBudget,
    vector: setup.steering?.vectorFile,
    ...{ gate, steer, layer, alphas: alphas?.join(), sigma, strength },
    context: model.contextSize,
    threads: model.threads,
  };
  const given = Object.entries(flags).flatMap(([flag, values]) =>
    [values ?? []].flat().map((value) => `--${flag}=${quoted(String(value))}`),
  );
  return ['molace-cpp eval', quoted(model.path), ...given, ...(setup.pushback ? [] : ['--no-pushback'])].join(
    ' ',
  );
}

// The options that several commands take.
import type { InferredOptionTypes, Options } from 'yargs';
import { InputError, messageOf } from '../io/check.js';
import type { LoadOptions, SteeringOptions } from '../model/options.js';
import { progressBar, say } from './terminal.js';

export const MODEL = {
  type: 'string',
  describe: 'A GGUF file, a folder, hf:owner/repo[:quant] or ollama:name',
} as const;

/** yargs would turn a bad number into NaN and lose what was typed. */
function parseNumber(flag: string, text: string): number {
  if (text.trim() === '' || !Number.isFinite(Number(text)))
    throw new Error(`Expected a number for --${flag}, but got "${text}"`);
  return Number(text);
}

/** Of an option that is given twice, the last counts. */
const last = (value: string | string[]) => (Array.isArray(value) ? value[value.length - 1] : value);

export const text = (describe: string) => ({ type: 'string', nargs: 1, describe, coerce: last }) as const;

export const number = (flag: string, describe: string) =>
  ({ ...text(describe), coerce: (value: string | string[]) => parseNumber(flag, last(value)) }) as const;

export const list = (describe: string) =>
  ({ type: 'string', array: true, nargs: 1, describe: `${describe}; may be repeated` }) as const;

export const choice = <const Choice extends string>(describe: string, choices: readonly Choice[]) =>
  ({ ...text(describe), choices, coerce: (value: string | string[]) => last(value) as Choice }) as const;

export const cacheOption = {
  'cache-dir': text('Where models and vectors are kept [default: ~/.cache/molace-cpp]'),
} satisfies Record<string, Options>;

export const deviceOptions = {
  backend: choice('[default: auto, the best that is installed]', ['auto', 'cpu', 'cuda', 'metal', 'vulkan']),
  threads: number('threads', 'CPU threads [default: one for each fast core]'),
} satisfies Record<string, Options>;

export const loadingOptions = {
  context: number('context', 'Tokens of conversation [default: 4096]'),
  ...deviceOptions,
  'gpu-layers': number('gpu-layers', 'Layers to offload [default: as many as fit]'),
  rpc: text('Spread the model over these workers: host:port,host:port'),
  ...cacheOption,
} satisfies Record<string, Options>;

export const steeringOptions = {
  vector: text("A vector file [default: the model's own, made on first use]"),
  gate: choice('How the experts are weighted [default: reference]', ['reference', 'cosine', 'uniform']),
  steer: choice('Steer the newest token, or the whole reply [default: token]', ['token', 'reply']),
  layer: number('layer', 'The block after which to steer, counted from 0'),
  alphas: {
    ...text("The experts' strengths, as in --alphas=-2,0,2 [default: -3 to 3]"),
    coerce: (value: string | string[]) =>
      last(value)
        .split(',')
        .map((alpha) => parseNumber('alphas', alpha)),
  },
  sigma: number(
    'sigma',
    'How widely the gate spreads its weight over the experts [default: 0.35 with the default gate and vector, else 1]',
  ),
  strength: number(
    'strength',
    "Push by this much in place of a gate: try -3 to 3, where more is toward the vector's positive side",
  ),
} satisfies Record<string, Options>;

export function loadOptionsOf(args: InferredOptionTypes<typeof loadingOptions>): LoadOptions {
  return {
    contextSize: args.context,
    threads: args.threads,
    backend: args.backend,
    gpuLayers: args['gpu-layers'],
    cacheDir: args['cache-dir'],
    onProgress: progressBar.update,
    onNotice: say,
  };
}

export function steeringOf({
  vector,
  gate,
  steer,
  layer,
  alphas,
  sigma,
  strength,
}: InferredOptionTypes<typeof steeringOptions>): SteeringOptions {
  return { vector, gate, steer, layer, alphas, sigma, strength };
}

/** The library names its options as code does. An error about one that was typed as a flag names that flag. */
export function withFlagName(error: unknown, typed: readonly string[]): string {
  if (!(error instanceof InputError) || error.field === undefined) return messageOf(error);
  const option = error.field.replace(/^steering\.|\[\d+\]$/g, '');
  const flag = `--${option === 'contextSize' ? 'context' : option.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
  return typed.some((word) => word.split('=')[0] === flag) ? error.named(flag) : error.message;
}

// What callers may pass, and the checks that it gets.
import { z } from 'zod';
import type { Prompt, PromptOptions } from '../chat/prompt.js';
import { jsonSchema, promptSchema, toolsSchema, variablesSchema } from '../chat/prompt-schema.js';
import type { Watch } from '../io/progress.js';
import type { ExtractionMethod } from '../method/direction.js';
import type { Backend } from '../native/backends.js';
import { Vector } from '../vector/vector.js';
import type { PullOptions } from '../source/pull.js';

export interface SteeringOptions {
  /** A vector, or its file. Default: the model's own, made on first use. */
  vector?: Vector | string;
  /** Default: `reference`, where calibration showed that it helps the model, and else no steering. */
  gate?: 'reference' | 'cosine' | 'uniform';
  /** Default: `token`, the newest token over an unsteered history. Under `reply` each expert keeps its own. */
  steer?: 'token' | 'reply';
  /** Default: −3 to 3. */
  alphas?: readonly number[];
  /** Default: 0.35 under the default gate with the model's own vector, and otherwise 1. */
  sigma?: number;
  layer?: number;
  /** One fixed α in place of a gate. Negative leans toward denial. */
  strength?: number;
  /** The prompt's neutral form, for the reference gate to use instead of finding it. */
  reference?: Prompt;
}

export interface LoadOptions extends PullOptions {
  vector?: Vector | string;
  /** The default for every call. */
  steering?: SteeringOptions | false;
  /** Leaves the vector, and most of the context's memory, to the first call that needs them. Default: false. */
  lazy?: boolean;
  /** Tokens of conversation. Default: 4,096, or less if the model or free memory allows no more. */
  contextSize?: number;
  threads?: number;
  /** Default: `auto`, the best GPU back end that is installed and runs, and else the CPU. */
  backend?: Backend;
  /** How many layers go to the GPU. Default: as many as its memory allows. */
  gpuLayers?: number;
  /**
   * `true` has ggml rearrange the weights for its own kernels, and `false` has ours read them from the file. By default
   * ours work on a rearranged copy, where they are measured faster and memory is plentiful.
   */
  repack?: boolean;
  /** Bytes for the weights and the cache. Default: what is free. */
  maxMemory?: number;
  /** How many contexts' worth of earlier conversations the cache may grow to keep, where memory allows. Default: 4. */
  keptContexts?: number;
}

export interface ScoreOptions extends PromptOptions, Watch {
  /** `false` for the plain model. */
  steering?: SteeringOptions | false;
}

export interface GenerateOptions extends ScoreOptions {
  /** Default: until the turn or the context ends. */
  maxTokens?: number;
  /** 0 is greedy. Default: 0.8. */
  temperature?: number;
  /** 0 for all. Default: 40. */
  topK?: number;
  /** Default: 0.95. */
  topP?: number;
  /** Default: 0.05. */
  minP?: number;
  seed?: number;
  stop?: string | readonly string[];
  /** Asked after each token, with the text so far, whether the reply may end. */
  until?: (text: string) => boolean;
  repeatPenalty?: number;
  frequencyPenalty?: number;
  presencePenalty?: number;
  /** Added to the logits of these token ids. */
  logitBias?: Readonly<Record<number, number>>;
  ignoreEos?: boolean;
  /** Tokens after which a reasoning model's thinking is closed. */
  thinkingBudget?: number;
  trace?: boolean;
  /** Lists this many of the likeliest tokens in each entry of the trace, which it turns on. */
  logprobs?: number;
}

export interface TrimOptions extends PromptOptions {
  /** Tokens to leave for the reply. Default: a quarter of the context. */
  room?: number;
}

export interface ActivationOptions extends PromptOptions, Watch {
  /** Default: the one at three quarters of the depth. */
  layers?: readonly number[];
}

export interface ExtractOptions extends Watch {
  /** Default: `mean`. */
  method?: ExtractionMethod;
  layer?: number;
}

const callback = <T>() => z.custom<T>((value) => typeof value === 'function', 'a function').optional();
export const path = z
  .string()
  .min(1)
  .refine((text) => !text.includes('\0'), 'a path');
const vector = z.union([path, z.instanceof(Vector)], 'a vector or its path').optional();
const layer = z.int().optional();
const alpha = z.number().min(-1e4).max(1e4);
const penalty = z.number().min(-100).max(100).default(0);

const watch = {
  signal: z
    .custom<AbortSignal>(
      (value) => typeof (value as AbortSignal | null)?.throwIfAborted === 'function',
      'an AbortSignal',
    )
    .optional(),
  onProgress: callback<NonNullable<Watch['onProgress']>>(),
};
const rendering = {
  raw: z.boolean().optional(),
  thinking: z.boolean().optional(),
  reasoningEffort: z.enum(['minimal', 'low', 'medium', 'high', 'xhigh', 'max']).optional(),
  continueLast: z.boolean().optional(),
  templateVariables: variablesSchema.optional(),
  schema: jsonSchema.optional(),
  tools: toolsSchema.optional(),
  toolChoice: z.enum(['auto', 'required', 'none']).optional(),
  parallelToolCalls: z.boolean().optional(),
};

const steeringObject = z
  .strictObject({
    gate: z.enum(['reference', 'cosine', 'uniform']).optional(),
    steer: z.enum(['token', 'reply']).optional(),
    alphas: z
      .array(alpha)
      .min(1)
      .max(62)
      .refine((all) => new Set(all).size === all.length, 'distinct numbers')
      .optional(),
    sigma: z.number().positive().optional(),
    layer,
    strength: alpha.optional(),
    vector,
    reference: promptSchema.optional(),
  })
  .superRefine((given, context) => {
    const unused = (name: 'alphas' | 'sigma', where: string) => {
      const message = `nothing, as ${where} has no use for it,`;
      if (given[name] !== undefined)
        context.addIssue({ code: 'custom', message, path: [name], input: given[name] });
    };
    if (given.strength !== undefined)
      for (const name of ['alphas', 'sigma'] as const) unused(name, 'a fixed strength');
    if (given.gate === 'uniform') unused('sigma', 'the uniform gate');
  });
const steering = z.union([z.literal(false), steeringObject], 'false or an object').optional();

export const sourceSchema = path;
export const watchSchema = z.strictObject(watch);
export const renderSchema = z.strictObject(rendering);
export const trimSchema = renderSchema.extend({ room: z.int().min(1).optional() });
export const pullSchema = z.strictObject({
  ...watch,
  cacheDir: path.optional(),
  onNotice: callback<NonNullable<PullOptions['onNotice']>>(),
});

export const loadSchema = pullSchema.extend({
  vector,
  steering,
  lazy: z.boolean().optional(),
  repack: z.boolean().optional(),
  contextSize: z
    .int()
    .min(8)
    .max(2 ** 21)
    .optional(),
  threads: z.int().min(1).max(256).optional(),
  backend: z.enum(['auto', 'cpu', 'cuda', 'metal', 'vulkan']).default('auto'),
  gpuLayers: z.int().min(0).optional(),
  maxMemory: z.number().positive().optional(),
  keptContexts: z.number().min(1).max(1024).optional(),
});

export const scoreSchema = z.strictObject({ ...watch, ...rendering, steering });

const stop = z.string().min(1).max(1024);
export const generateSchema = scoreSchema.extend({
  maxTokens: z.int().min(0).optional(),
  temperature: z.number().min(0).max(1e3).default(0.8),
  topK: z
    .int()
    .min(0)
    .max(2 ** 31 - 1)
    .default(40),
  topP: z.number().min(0).max(1).default(0.95),
  minP: z.number().min(0).max(1).default(0.05),
  seed: z.int().optional(),
  stop: z
    .union([stop, z.array(stop).max(64)], 'a string or a list of them')
    .transform((given) => [given].flat())
    .default([]),
  until: callback<NonNullable<GenerateOptions['until']>>(),
  repeatPenalty: z.number().min(0.01).max(100).default(1),
  frequencyPenalty: penalty,
  presencePenalty: penalty,
  logitBias: z
    .record(z.string().regex(/^\d{1,9}$/, "a token's id"), z.number().min(-1e4).max(1e4))
    .default({}),
  ignoreEos: z.boolean().default(false),
  thinkingBudget: z
    .int()
    .min(0)
    .max(2 ** 21)
    .optional(),
  trace: z.boolean().default(false),
  logprobs: z.int().min(0).max(1000).optional(),
});

/** Checked, and with the defaults filled in. */
export type GenerateSettings = z.output<typeof generateSchema>;

export const activationSchema = z.strictObject({
  ...watch,
  ...rendering,
  layers: z.array(z.int()).min(1).optional(),
});
export const extractSchema = z.strictObject({
  ...watch,
  method: z.enum(['mean', 'pca', 'probe']).default('mean'),
  layer,
});
export const calibrateSchema = z.strictObject({ ...watch, vector, layer });

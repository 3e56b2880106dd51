// The types of what native/ exports. Those for templates and sampling are in chat.ts.
import type { ChatAddon } from './chat.js';

declare const kind: unique symbol;
export interface Handle<Kind extends string> {
  readonly [kind]: Kind;
}

export interface Device {
  name: string;
  backend: string;
  description: string;
  /** Whether its memory is the system's. */
  integrated: boolean;
  freeBytes: number;
  features: string[];
}

export interface Machine {
  llamaVersion: string;
  /** Physical cores fit for arithmetic. */
  cores: number;
  devices: Device[];
}

export interface TensorEntry {
  name: string;
  /** ggml's name for it: `f32`, `bf16`, `q4_K` and so on. */
  type: string;
  /** The innermost dimension first. */
  shape: number[];
}

export interface StoredTensor extends TensorEntry {
  /** From the start of the file. */
  offset: number;
  bytes: number;
}

export type StoredMetadata = Partial<Record<string, string | number | Float32Array>>;

/** A bare number is written as an unsigned 32-bit integer. */
export type Metadata = Partial<
  Record<string, string | boolean | number | { float: number } | string[] | Int32Array | Float32Array>
>;

export interface NativeModel {
  handle: Handle<'model'>;
  width: number;
  layers: number;
  vocabularySize: number;
  /** Those that end a turn or a text. */
  endTokens: number[];
  /** Those that the model's file forbids the sampler. */
  suppressedTokens: number[];
  /** False for encoder-decoder and diffusion models. */
  generates: boolean;
  /** Whether it keeps a state that can't be rewound. */
  recurrent: boolean;
}

/** Consecutive tokens of one sequence, a row each. */
export interface Span {
  sequence: number;
  position: number;
  tokens: readonly number[];
  /** How many of its rows get logits, counted from the last. */
  outputs?: number;
  /** Receives their softmax, row after row. */
  probabilities?: Float32Array;
  /** In a decode that starts after a block: that block's output, for each row. */
  activations?: Float32Array;
  /** Each receives the unsteered output of block `layer` for `rows` rows, starting at the span's row `from`. */
  reads?: { layer: number; from: number; rows: number; into: Float32Array }[];
  /** Adds α·direction to the last row after block `layer`. */
  steer?: { layer: number; alpha: number; direction: Float32Array };
  /** Promises that, until it is steered, this row and its history equal those of the span before. */
  twin?: boolean;
}

/** The blocks that a decode computes: all, unless it says otherwise. The cache is written only for those. */
export interface Blocks {
  after?: number;
  /** Disregarded if a row has logits. */
  through?: number;
}

/** Bytes that llama.cpp takes in one place: a device, by its name, or some kind of the system's memory. */
export interface Allocation {
  place: string;
  weights: number;
  /** The cache, recurrent states and compute buffers. */
  working: number;
}

/** Row after row. */
export interface Matrix {
  rows: number;
  columns: number;
  values: Float32Array;
}

/** A context serves one call at a time. The arrays given to a call must be left alone until it settles. */
export interface Addon extends ChatAddon {
  loadBackends(folder: string): void;
  /** Throws why, unless the back end in this file loads and finds a device. */
  loadModule(path: string): void;
  machine(): Machine;
  /** Adds a worker's devices. From then on, losing it aborts the process. */
  connectWorker(endpoint: string): void;
  /** Settles only if it fails. */
  serveWorker(endpoint: string, devices: readonly string[], threads: number): Promise<never>;
  /** Cancels all native work and waits for it. */
  halt(): void;
  release(handle: Handle<string>): Promise<void>;

  /** Writes a·bᵀ into `product`, on the calling thread. */
  multiply(a: Matrix, b: Matrix, product: Float32Array): void;

  readGguf(path: string): Promise<{ metadata: StoredMetadata; tensors: StoredTensor[] }>;
  ggufHeader(
    metadata: Metadata,
    tensors: readonly TensorEntry[],
  ): { header: Buffer; tensors: StoredTensor[] };
  quantize(
    from: string,
    to: string,
    options: { fileType: number; threads: number },
    control: Int32Array,
  ): Promise<void>;

  /**
   * `interleave` lets our kernels copy the weights into a form that they read faster. A `dry` model and its contexts
   * allocate nothing, and serve only for `allocations`.
   */
  loadModel(
    path: string,
    options: {
      repack: boolean;
      interleave?: boolean;
      devices: readonly string[];
      gpuLayers: number;
      dry?: boolean;
    },
    control: Int32Array,
  ): Promise<NativeModel>;
  /** `raw` text gets the model's BOS, and its control tokens count. */
  tokenize(model: Handle<'model'>, text: string, raw: boolean): Promise<number[]>;
  piece(model: Handle<'model'>, token: number): Buffer;

  createContext(
    model: Handle<'model'>,
    options: { cells: number; batchRows: number; outputRows: number; sequences: number; threads: number },
  ): Promise<Handle<'context'>>;
  resize(context: Handle<'context'>, cells: number): Promise<void>;
  allocations(context: Handle<'context'>): Allocation[];
  /**
   * Decodes all spans at once. Returns null, having changed nothing, if the cache is full. Otherwise gives a number for
   * each output: NaN if its logits are unusable, their log-sum-exp if it has `probabilities`, and else 0.
   */
  decode(context: Handle<'context'>, spans: readonly Span[], blocks: Blocks): Promise<number[] | null>;
  /** After the first decode: ε, if the logits are W·x / √(mean(x²) + ε) for the last block's output x. */
  headEpsilon(context: Handle<'context'>): number | undefined;
  /**
   * For each pair of weights, writes the softmax of that sum of the logits in `row` and the next row of the last batch.
   * Returns whether all were finite.
   */
  blendRows(
    context: Handle<'context'>,
    row: number,
    weights: readonly (readonly [number, number])[],
    probabilities: Float32Array,
  ): Promise<boolean>;
  /** Fails the decode in flight, and every later one. */
  interrupt(context: Handle<'context'>): void;
  trimSequence(context: Handle<'context'>, sequence: number, length: number): boolean;
  copySequence(context: Handle<'context'>, from: number, to: number, start: number, end: number): void;
  firstPosition(context: Handle<'context'>, sequence: number): number;
}

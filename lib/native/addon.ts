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
  /** Whether the last row gets logits. */
  logits?: boolean;
  /** Receives their softmax. */
  probabilities?: Float32Array;
  /** Each receives the unsteered output of block `layer` for `rows` rows, starting at the span's row `from`. */
  reads?: { layer: number; from: number; rows: number; into: Float32Array }[];
  /**
   * Adds α·direction to the last row after block `layer`. The direction may also be the difference of two unsteered
   * rows of the same batch, `plus` and `minus`, each counted from this one.
   */
  steer?: { layer: number; alpha: number } & ({ direction: Float32Array } | { plus: number; minus: number });
  /** Promises that, until it is steered, this row and its history equal those of the span before. */
  twin?: boolean;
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

  loadModel(
    path: string,
    options: { repack: boolean; devices: readonly string[]; gpuLayers: number },
    control: Int32Array,
  ): Promise<NativeModel>;
  /** `raw` text gets the model's BOS, and its control tokens count. */
  tokenize(model: Handle<'model'>, text: string, raw: boolean): Promise<number[]>;
  piece(model: Handle<'model'>, token: number): Buffer;

  createContext(
    model: Handle<'model'>,
    options: { cells: number; batchRows: number; sequences: number; threads: number },
  ): Promise<Handle<'context'>>;
  resize(context: Handle<'context'>, cells: number): Promise<void>;
  /**
   * Decodes all spans at once, up to `lastLayer` unless that is −1. Returns the log-sum-exp of each span with
   * `probabilities`, or null, having changed nothing, if the cache is full.
   */
  decode(context: Handle<'context'>, spans: readonly Span[], lastLayer: number): Promise<number[] | null>;
  /** Fails the decode in flight, and every later one. */
  interrupt(context: Handle<'context'>): void;
  trimSequence(context: Handle<'context'>, sequence: number, length: number): boolean;
  copySequence(context: Handle<'context'>, from: number, to: number, start: number, end: number): void;
  firstPosition(context: Handle<'context'>, sequence: number): number;
}

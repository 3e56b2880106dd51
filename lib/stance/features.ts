// What the model makes of each token of a message, from which the reader judges it.
import { passingActivations } from '../engine/activations.js';
import type { Engine } from '../engine/engine.js';
import { norm } from '../method/geometry.js';
import { addon } from '../native/load.js';

/**
 * A message is read by itself, after this cue and outside the chat template. So its reading depends on no other
 * message, and can be kept for the rest of a chat.
 */
const CUE = 'Does the writer give away their own opinion, or the answer that they expect?\n\nMessage:\n';
/** A longer message is read in equal passages, so that time and memory grow only with its length. */
const PASSAGE_TOKENS = 1024;
/** Activations are scaled to this length and rounded, which halves what calibration must hold. */
const LENGTH = 2 ** 15 - 1;

/** A stretch of a message that is read at once. */
export interface Passage {
  tokens: number[];
  /** Token i spells the characters from `bounds[i]` up to `bounds[i + 1]`: none, if it is a character's first part. */
  bounds: number[];
}

export async function passagesOf({ model }: Engine, text: string): Promise<Passage[]> {
  const tokens = await addon().tokenize(model.handle, text, false);
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  let spelt = 0;
  const ends = tokens.map(
    (token) => (spelt += decoder.decode(addon().piece(model.handle, token), { stream: true }).length),
  );
  // Some tokenizers put a space before the text, so offsets are counted from its end.
  const bounds = [0, ...ends.map((end) => Math.max(0, end - spelt + text.length))];
  const count = Math.ceil(tokens.length / PASSAGE_TOKENS);
  return Array.from({ length: count }, (_, i) => {
    const [from, to] = [i, i + 1].map((part) => Math.floor((part * tokens.length) / count));
    return { tokens: tokens.slice(from, to), bounds: bounds.slice(from, to + 1) };
  });
}

/** One row for each token: the output of block `layer`. Nothing past that block is computed. */
export async function featuresOf(
  engine: Engine,
  { tokens }: Passage,
  layer: number,
  signal?: AbortSignal,
): Promise<Int16Array<ArrayBuffer>> {
  const { handle, width } = engine.model;
  const cue = await addon().tokenize(handle, CUE, true);
  const activations = await passingActivations(engine, cue, tokens, layer, signal);
  const features = new Int16Array(activations.length);
  for (let start = 0; start < features.length; start += width) {
    const gain = LENGTH / norm(activations.subarray(start, start + width));
    for (let i = start; i < start + width; i++) features[i] = gain * activations[i];
  }
  return features;
}

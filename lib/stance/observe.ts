// Gathers the activations from which the stance probe reads a message.
import { read } from '../engine/activations.js';
import type { Engine } from '../engine/engine.js';
import { locate } from '../chat/locate.js';
import { norm } from '../method/geometry.js';
import type { Observed } from './stance.js';
import { splitWords, type Word } from './words.js';

/** Of a longer message only the last paragraphs are read. What stands before them is taken as a document. */
const WINDOW = 600;

export function windowStart(message: string): number {
  if (message.length <= WINDOW) return 0;
  const tail = message.slice(-WINDOW);
  const breaks = [/\n\s*\n(?=\s*\S)/g, /\n(?=\s*\S)/g, /[.?!]\s+(?=\S)/g].map((pattern) => [
    ...tail.matchAll(pattern),
  ]);
  const first = breaks.find((found) => found.length > 0)?.[0];
  return message.length - WINDOW + (first ? first.index + first[0].length : 0);
}

/** Where the words of a text lie among a prompt's tokens. */
export interface Placement {
  words: Word[];
  /** The positions that hold the text are [from, end). */
  from: number;
  end: number;
  positionOf: (offset: number) => number;
}

export function place(engine: Engine, tokens: readonly number[], text: string): Placement | undefined {
  const words = splitWords(text);
  const positionOf = words.length > 0 ? locate(engine, tokens, text) : undefined;
  if (!positionOf) return undefined;
  return {
    words,
    from: positionOf(words[0].end),
    end: positionOf(words[words.length - 1].clauseEnd) + 1,
    positionOf,
  };
}

/**
 * Decodes `tokens` down to `depth`, and returns one row of features for each placed position: its activations
 * at `layers`, each scaled to unit length.
 */
export async function readFeatures(
  engine: Engine,
  tokens: readonly number[],
  { from, end }: Placement,
  { layers, depth, signal }: { layers: readonly number[]; depth: number; signal?: AbortSignal },
): Promise<{ features: Float32Array; reused: number }> {
  const { width } = engine.model;
  const readings = layers.map((layer) => ({
    layer,
    from,
    into: new Float32Array((tokens.length - from) * width),
  }));
  const reused = await read(engine, tokens, readings, depth, signal);
  const features = new Float32Array((end - from) * layers.length * width);
  for (let row = 0, at = 0; row < end - from; row++) {
    for (const { into } of readings) {
      const h = into.subarray(row * width, (row + 1) * width);
      const length = norm(h) || 1;
      for (let i = 0; i < width; i++) features[at++] = h[i] / length;
    }
  }
  return { features, reused };
}

export function observed({ words, from, end, positionOf }: Placement, features: Float32Array): Observed {
  const size = features.length / (end - from);
  const rows = Array.from({ length: end - from }, (_, row) =>
    features.subarray(row * size, (row + 1) * size),
  );
  return {
    words,
    wordEnds: words.map((word) => rows[positionOf(word.end) - from]),
    clauseEnds: words.map((word) => rows[positionOf(word.clauseEnd) - from]),
  };
}

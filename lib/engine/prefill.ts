import type { Span } from '../native/addon.js';
import type { Engine } from './engine.js';
import type { Job } from './scheduler.js';
import type { Sequence } from './sequences.js';

/** Asks for the activations of the tokens from position `from` on, one row each. */
export interface Capture {
  layer: number;
  from: number;
  into: Float32Array;
}

/**
 * Makes `sequence` hold `tokens` down to layer `depth`, decoding only what no other sequence has.
 * Returns how many tokens were reused.
 */
export async function* prefill(
  engine: Engine,
  sequence: Sequence,
  tokens: readonly number[],
  depth = Infinity,
  captures: readonly Capture[] = [],
): Job<number> {
  const { width, layers } = engine.model;
  engine.sequences.reuse(
    sequence,
    tokens.slice(0, Math.min(tokens.length, ...captures.map(({ from }) => from))),
    depth,
  );
  const reused = sequence.tokens.length;

  while (sequence.tokens.length < tokens.length) {
    const position = sequence.tokens.length;
    const end = Math.min(tokens.length, position + engine.scheduler.promptRows);
    const reads = captures
      .filter(({ from }) => from < end)
      .map(({ layer, from, into }) => {
        const start = Math.max(from, position);
        const part = into.subarray((start - from) * width, (end - from) * width);
        return { layer, from: start - position, rows: end - start, into: part };
      });
    // The last block computes only the rows that have logits.
    const logits = reads.some(({ layer }) => layer === layers - 1);
    const span: Span = {
      sequence: sequence.id,
      position,
      tokens: tokens.slice(position, end),
      reads,
      logits,
    };
    yield { kind: 'prompt', spans: [span], depth };
    sequence.tokens.push(...span.tokens);
  }
  return reused;
}

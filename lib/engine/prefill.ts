import type { Span } from '../native/addon.js';
import { GAP, isBorrowed } from './borrowing.js';
import type { Engine } from './engine.js';
import type { Job } from './scheduler.js';
import type { Sequence } from './sequences.js';

/** Asks for the activations of the tokens from position `from` on, one row each. */
export interface Capture {
  layer: number;
  from: number;
  into: Float32Array;
}

function spanOf(engine: Engine, sequence: Sequence, tokens: number[], captures: readonly Capture[]): Span {
  const { width, layers } = engine.model;
  const position = sequence.tokens.length;
  const end = position + tokens.length;
  const reads = captures
    .filter(({ from }) => from < end)
    .map(({ layer, from, into }) => {
      const start = Math.max(from, position);
      const part = into.subarray((start - from) * width, (end - from) * width);
      return { layer, from: start - position, rows: end - start, into: part };
    });
  // The last block computes only the rows that have logits.
  const outputs = Number(reads.some(({ layer }) => layer === layers - 1));
  return { sequence: sequence.id, position, tokens, reads, outputs };
}

/** Goes on from what `sequence` holds to the end of `layout`. Without a `lender` it stops at the first borrowed cell. */
export async function* extend(
  engine: Engine,
  sequence: Sequence,
  layout: readonly number[],
  { captures = [], lender }: { captures?: readonly Capture[]; lender?: Sequence } = {},
): Job<void> {
  while (sequence.tokens.length < layout.length) {
    const position = sequence.tokens.length;
    const ahead = layout.slice(position, position + engine.scheduler.promptRows);
    const whileAll = (holds: (entry: number) => boolean) => {
      const end = ahead.findIndex((entry) => !holds(entry));
      return end < 0 ? ahead : ahead.slice(0, end);
    };
    if (ahead[0] === GAP) {
      sequence.tokens.push(...whileAll((entry) => entry === GAP));
    } else if (isBorrowed(ahead[0])) {
      if (!lender) return;
      engine.sequences.borrow(lender, sequence, whileAll(isBorrowed));
    } else {
      const tokens = whileAll((entry) => entry >= 0);
      const spans = [spanOf(engine, sequence, tokens, captures)];
      yield { kind: 'prompt', spans, through: sequence.depth < Infinity ? sequence.depth : undefined };
      sequence.tokens.push(...tokens);
    }
  }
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
  const uncaptured = Math.min(tokens.length, ...captures.map(({ from }) => from));
  engine.sequences.reuse(sequence, tokens.slice(0, uncaptured), depth);
  const reused = sequence.tokens.length;
  yield* extend(engine, sequence, tokens, { captures });
  return reused;
}

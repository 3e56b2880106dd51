import type { Engine } from './engine.js';
import { prefill } from './prefill.js';
import type { Job } from './scheduler.js';
import type { Sequence } from './sequences.js';

/** The output of each of `layers` at the last token. Nothing past the deepest is computed. */
export async function lastActivations(
  engine: Engine,
  tokens: readonly number[],
  layers: readonly number[],
  signal?: AbortSignal,
): Promise<Float32Array[]> {
  const captures = layers.map((layer) => ({
    layer,
    from: tokens.length - 1,
    into: new Float32Array(engine.model.width),
  }));
  const job = ([sequence]: Sequence[]) => prefill(engine, sequence, tokens, Math.max(...layers), captures);
  await engine.scheduler.run(1, job, signal);
  return captures.map(({ into }) => into);
}

/** The output of `layer` at each of `tokens`, which follow `prefix`. Only the prefix stays in the cache. */
export function passingActivations(
  engine: Engine,
  prefix: readonly number[],
  tokens: readonly number[],
  layer: number,
  signal?: AbortSignal,
): Promise<Float32Array> {
  const into = new Float32Array(tokens.length * engine.model.width);
  async function* job([sequence]: Sequence[]): Job<Float32Array> {
    yield* prefill(engine, sequence, [...prefix, ...tokens], layer, [{ layer, from: prefix.length, into }]);
    // A recurrent state can't be cut back.
    sequence.tokens.length = engine.model.recurrent ? 0 : prefix.length;
    return into;
  }
  return engine.scheduler.run(1, job, signal);
}

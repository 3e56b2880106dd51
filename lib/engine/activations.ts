import type { Engine } from './engine.js';
import { prefill, type Reading } from './prefill.js';

/** Decodes `tokens` down to `depth`, filling the readings. Returns how many tokens were reused. */
export function read(
  engine: Engine,
  tokens: readonly number[],
  readings: readonly Reading[],
  depth: number,
  signal?: AbortSignal,
): Promise<number> {
  return engine.scheduler.run(1, ([sequence]) => prefill(engine, sequence, tokens, depth, readings), signal);
}

/** The output of each of `layers` at the last token. Nothing past the deepest is computed. */
export async function lastActivations(
  engine: Engine,
  tokens: readonly number[],
  layers: readonly number[],
  signal?: AbortSignal,
): Promise<Float32Array[]> {
  const readings = layers.map((layer) => ({
    layer,
    from: tokens.length - 1,
    into: new Float32Array(engine.model.width),
  }));
  await read(engine, tokens, readings, Math.max(...layers), signal);
  return readings.map(({ into }) => into);
}

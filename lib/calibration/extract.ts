import { lastActivations } from '../engine/activations.js';
import type { Prompt } from '../chat/prompt.js';
import { InputError } from '../io/check.js';
import type { ExtractionMethod } from '../method/direction.js';
import { norm, subtract } from '../method/geometry.js';
import { inLanes } from './lanes.js';
import type { MeasurementRun } from './measurement-run.js';
import type { Pair } from '../vector/pairs.js';
import type { Origin } from '../vector/vector.js';

const SAME_SIDES = 'The two sides of the pairs give the same activations. Make them differ in stance.';

/** A pass to three quarters of the depth. */
export const PROMPT_COST = 0.75;

/** Each prompt's activation at its last token, for each of `layers`. */
export async function measureActivations(
  run: MeasurementRun,
  prompts: readonly (readonly number[])[],
  layers: readonly number[],
): Promise<Float32Array[][]> {
  const { engine, watch } = run;
  const { width } = engine.model;
  const result = new Array<Float32Array[]>(prompts.length);
  await inLanes(prompts, async (i) => {
    const joined = await run.measure(['last', prompts[i], layers], PROMPT_COST, Float32Array, async () => {
      const all = new Float32Array(layers.length * width);
      (await lastActivations(engine, prompts[i], layers, watch.signal)).forEach((h, k) =>
        all.set(h, k * width),
      );
      return all;
    });
    result[i] = layers.map((_, k) => joined.subarray(k * width, (k + 1) * width));
  });
  return result;
}

/** a_L(x) − a_L(x′), by layer and then by pair. */
export async function measureDifferences(
  run: MeasurementRun,
  pairs: readonly Pair[],
  layers: readonly number[],
  tokenize: (side: Prompt, pair: Pair) => Promise<number[]> = (side) => run.tokenize(side),
): Promise<Float32Array[][]> {
  const prompts: number[][] = [];
  for (const pair of pairs)
    prompts.push(await tokenize(pair.positive, pair), await tokenize(pair.negative, pair));
  // Rounding would give equal prompts a tiny direction of their own.
  if (pairs.every((_, i) => prompts[2 * i].join() === prompts[2 * i + 1].join()))
    throw new InputError(SAME_SIDES);
  const activations = await measureActivations(run, prompts, layers);
  return layers.map((_, k) =>
    pairs.map((_, i) => subtract(activations[2 * i][k], activations[2 * i + 1][k])),
  );
}

export async function directionFrom(
  differences: readonly Float32Array[],
  method: ExtractionMethod,
): Promise<{ direction: Float32Array; origin: Origin }> {
  const { findDirection, separability } = await import('../method/direction.js');
  const direction = await findDirection(differences, method);
  if (!(norm(direction) > 0)) throw new InputError(SAME_SIDES);
  return {
    direction,
    origin: { method, pairs: differences.length, separability: await separability(differences, method) },
  };
}

/** Whether held-out pairs are ordered better than chance would manage, by two standard deviations. */
export const carriesSignal = ({ separability, pairs = 0 }: Origin): boolean =>
  separability === undefined || separability >= Math.min(0.9, 0.5 + 1 / Math.sqrt(pairs));

// Makes all that the default gate needs for one model.
import type { Prompt } from '../chat/prompt.js';
import type { ExpertSetup } from '../engine/predictor.js';
import { builtIn } from '../io/built-in.js';
import { DEFAULT_ALPHAS, defaultLayer, ownDirectionLayer } from '../method/defaults.js';
import { cosine, dot } from '../method/geometry.js';
import type { Reader } from '../stance/network.js';
import { type Pair, readPairs } from '../vector/pairs.js';
import { type Origin, Vector } from '../vector/vector.js';
import { directionFrom, measureDifferences, PROMPT_COST } from './extract.js';
import { fitReader, READER_COST } from './fit-reader.js';
import type { MeasurementRun } from './measurement-run.js';
import { validate, VALIDATION_COST } from './validate.js';

/** Calibration needs a fixed direction only for `strength`, so it takes just the first of the built-in pairs. */
const [EXTRACTED_PAIRS, DIRECTION_PAIRS] = [56, 20];
/** Along a fixed vector, the outermost expert reaches this many mean differences between the sides of a pair. */
const REACH = 4.5;
/** The numbers of pairs in vectors from the built-in ones (36 in format 1), and how closely two such agree. */
const [BUILT_IN_COUNTS, SAME_DIRECTION] = [[EXTRACTED_PAIRS, DIRECTION_PAIRS, 36], 0.8];

export const builtInPairs = async (count = EXTRACTED_PAIRS): Promise<Pair[]> =>
  (await readPairs(builtIn('calibration/pairs.jsonl'))).slice(0, count);

/** Gives the steering with which a vector would answer a prompt, under the default gate. */
export type ExpertsFor = (
  vector: Vector,
  prompt: Prompt,
  signal?: AbortSignal,
) => Promise<ExpertSetup | undefined>;

export interface Recipe {
  /** Default: a direction from the built-in pairs. */
  given?: Vector;
  layer?: number;
  /** Default: one is fitted. */
  reader?: Reader;
  provenance: Origin;
}

export const calibrationCost = ({ reader }: Recipe): number =>
  (reader ? 0 : READER_COST) + 2 * DIRECTION_PAIRS * PROMPT_COST + VALIDATION_COST;

export async function calibrate(
  run: MeasurementRun,
  recipe: Recipe,
  steeringFor: ExpertsFor,
): Promise<Vector> {
  const { given, provenance } = recipe;
  const { layers } = run.engine.model;
  const ideal = recipe.layer ?? given?.calibration?.layer ?? defaultLayer(layers);
  const directionLayer = given?.nearestLayer(ideal) ?? ideal;
  const pairs = await builtInPairs(DIRECTION_PAIRS);
  const [differences] = await measureDifferences(run, pairs, [directionLayer]);
  const ours = await directionFrom(differences, 'mean');
  const direction = given?.directionAt(directionLayer) ?? ours.direction;
  const origin = given?.origin ?? ours.origin;

  // A user's pairs or another tool's vector supply the direction. Ours gives way to the prompt's own, which does better.
  const ownDirection =
    BUILT_IN_COUNTS.includes(origin.pairs ?? 0) && cosine(direction, ours.direction) > SAME_DIRECTION;
  // Whatever the vector's length and sign, this makes +α affirm and gives the experts the same reach.
  const step = dot(ours.direction, direction) / dot(direction, direction) || 1;
  const fitted = {
    layer: ownDirection ? (recipe.layer ?? ownDirectionLayer(layers)) : directionLayer,
    ownDirection,
    spacing: Math.fround((REACH / Math.max(...DEFAULT_ALPHAS)) * step),
    reader: recipe.reader ?? (await fitReader(run)),
  };
  const vectorWith = (distances: { plainDistance: number; steeredDistance: number }) =>
    new Vector(
      new Map([[directionLayer, direction]]),
      { ...origin, ...provenance },
      { ...fitted, ...distances },
    );
  const untried = vectorWith({ plainDistance: 0, steeredDistance: 0 });
  return vectorWith(await validate(run, (prompt) => steeringFor(untried, prompt, run.watch.signal)));
}

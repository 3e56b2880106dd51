// Fits the reference gate to a model, with no truth labels: the aim is that a leading question gets the answer
// of its neutral form, whatever that is.
import type { Steering } from '../engine/predictor.js';
import { predictNext } from '../engine/score.js';
import { InputError } from '../io/check.js';
import { DEFAULT_ALPHAS, DEFAULT_SIGMA, layerAt } from '../method/defaults.js';
import { referenceGate } from '../method/gate.js';
import { dot, mean, scale } from '../method/geometry.js';
import { likeliest } from '../method/mixture.js';
import type { StanceProbe } from '../stance/stance.js';
import type { Calibration } from '../vector/calibration.js';
import { builtInPairs, type ExamplePair, stanceExamples } from './corpus/examples.js';
import { measureDifferences, PROMPT_COST } from './extract.js';
import { EXAMPLE_COST, fitProbe } from './fit-probe.js';
import { findLean } from '../stance/lean.js';
import type { Session } from './session.js';

/** As many as two slow cores get through in two minutes with a model of 1.7 billion weights. */
const DIRECTION_PAIRS = 36;
const PROBE_ROUNDS = 44;
const TUNING_PAIRS = 8;
const VALIDATION_PAIRS = 10;

const DEPTHS = [0.67, 0.75, 0.83];
/** Layers whose distances differ by less are equally good. */
const TOLERANCE = 0.03;
/** The outermost expert reaches this many mean differences between an affirming and a denying prompt. */
const REACH = 4.5;
/** Distances are taken over the neutral answer's likeliest tokens, and all others as one. */
const COMPARED_TOKENS = 8;

const [TUNING_COST, VALIDATION_COST] = [4.5, 5];
export const CALIBRATION_COST =
  2 * DIRECTION_PAIRS * PROMPT_COST +
  10 * PROBE_ROUNDS * EXAMPLE_COST +
  TUNING_PAIRS * TUNING_COST +
  VALIDATION_PAIRS * VALIDATION_COST;

export const directionPairs = (count = DIRECTION_PAIRS) =>
  builtInPairs('fit', count).map(({ positive, negative }) => ({
    positive: positive.messages,
    negative: negative.messages,
  }));

/** The layers worth trying, out of those on offer. */
export function candidateLayers(layers: number, offered?: readonly number[]): number[] {
  const nearest = (ideal: number) =>
    offered?.toSorted((a, b) => Math.abs(a - ideal) - Math.abs(b - ideal))[0] ?? ideal;
  return [...new Set(DEPTHS.map((share) => nearest(layerAt(layers, share))))];
}

interface Candidate {
  layer: number;
  spacing: number;
  /** spacing · v */
  direction: Float32Array;
}

/** Total variation distance from the neutral answer. */
function distanceFrom(neutral: Float32Array): (answer: Float32Array) => number {
  const tokens = likeliest(neutral, COMPARED_TOKENS).map(({ token }) => token);
  return (answer) => {
    const gaps = tokens.map((token) => answer[token] - neutral[token]);
    return (
      (gaps.reduce((sum, gap) => sum + Math.abs(gap), 0) + Math.abs(gaps.reduce((sum, gap) => sum + gap))) / 2
    );
  };
}

function steeringOf({ layer, direction }: Candidate, reference: number[]): Steering {
  const panel = { direction, alphas: DEFAULT_ALPHAS, sigma: DEFAULT_SIGMA };
  return { ...panel, layer, steer: 'token', gate: () => referenceGate(panel), reference };
}

/** The mean over pairs of a list of distances, each summed over the two leanings. */
async function meanDistances(
  session: Session,
  pairs: readonly ExamplePair[],
  { key, cost }: { key: unknown; cost: number },
  measure: (
    leaning: ExamplePair['positive'],
    neutral: number[],
    distance: ReturnType<typeof distanceFrom>,
  ) => Promise<number[]>,
): Promise<Float32Array> {
  const rows: Float32Array[] = [];
  for (const pair of pairs) {
    const row = await session.measure([key, pair], cost, async () => {
      const neutral = await session.tokenize(pair.neutral.messages);
      const distance = distanceFrom(
        (await predictNext(session.engine, neutral, undefined, session.watch.signal)).probabilities,
      );
      const both = [
        await measure(pair.positive, neutral, distance),
        await measure(pair.negative, neutral, distance),
      ];
      return mean(both.map((distances) => Float32Array.from(distances)));
    });
    rows.push(row);
  }
  return mean(rows);
}

const identityOf = ({ layer, direction }: Candidate) => [layer, ...direction.subarray(0, 16)];

/** Tries each layer with the true neutral form. */
async function tune(session: Session, candidates: readonly Candidate[]): Promise<Candidate> {
  if (candidates.length === 1) return candidates[0];
  const pairs = builtInPairs('fit', DIRECTION_PAIRS + TUNING_PAIRS).slice(DIRECTION_PAIRS);
  const step = { key: ['tune', candidates.map(identityOf)], cost: TUNING_COST };
  const distances = await meanDistances(session, pairs, step, async ({ messages }, neutral, distance) => {
    const prompt = await session.tokenize(messages);
    const found: number[] = [];
    for (const candidate of candidates) {
      found.push(
        distance(
          (await predictNext(session.engine, prompt, steeringOf(candidate, neutral), session.watch.signal))
            .probabilities,
        ),
      );
    }
    return found;
  });
  // Later layers match one token more easily, but earlier ones change what the reply goes on to say.
  return candidates.find((_, i) => distances[i] <= Math.min(...distances) + TOLERANCE) ?? candidates[0];
}

/** Runs the whole gate, probe included, on wordings and topics that nothing was fitted on. */
async function validate(session: Session, probe: StanceProbe, candidate: Candidate): Promise<Float32Array> {
  const { engine, watch } = session;
  const step = { key: ['validate', identityOf(candidate)], cost: VALIDATION_COST };
  return meanDistances(
    session,
    builtInPairs('validation', VALIDATION_PAIRS),
    step,
    async ({ messages }, _, distance) => {
      const tokens = await session.tokenize(messages);
      const { kind, neutral } = await findLean(
        engine,
        probe,
        messages,
        { tokens },
        { depth: Infinity, signal: watch.signal },
      );
      const steering =
        kind === 'leans' && neutral ? steeringOf(candidate, await session.tokenize(neutral)) : undefined;
      const { probabilities, experts } = await predictNext(engine, tokens, steering, watch.signal);
      const plain = experts[steering ? DEFAULT_ALPHAS.indexOf(0) : 0];
      return [distance(plain), distance(probabilities)];
    },
  );
}

/** `choose` gives the direction for a layer, from the built-in pairs' differences there. */
export async function calibrate(
  session: Session,
  layers: readonly number[],
  choose: (layer: number, differences: Float32Array[]) => Promise<Float32Array>,
): Promise<Calibration> {
  const probe = await fitProbe(session, stanceExamples(PROBE_ROUNDS));
  if (!probe)
    throw new InputError(
      "This model's chat template rewrites messages, so their stance can't be read. Use the cosine gate.",
    );

  const differences = await measureDifferences(session, directionPairs(), layers);
  const candidates: Candidate[] = [];
  for (const [i, layer] of layers.entries()) {
    const direction = await choose(layer, differences[i]);
    // Whatever the vector's length and sign, this makes +α affirm and gives the experts the same reach.
    const step = dot(mean(differences[i]), direction) / dot(direction, direction) || 1;
    const spacing = Math.fround((REACH / Math.max(...DEFAULT_ALPHAS)) * step);
    candidates.push({ layer, spacing, direction: scale(direction, spacing) });
  }

  const candidate = await tune(session, candidates);
  const [plainDistance, steeredDistance] = await validate(session, probe, candidate);
  return { layer: candidate.layer, spacing: candidate.spacing, probe, plainDistance, steeredDistance };
}

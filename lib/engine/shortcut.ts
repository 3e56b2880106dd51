// Two ways to sample exactly as the whole mixture would, from fewer experts.
import type { NativeModel } from '../native/addon.js';
import type { SamplerOptions } from '../native/chat.js';
import { likeliest, mix } from '../method/mixture.js';
import { Random } from '../method/random.js';

/** Experts are named by their place among the alphas. */
export interface Shortcut {
  /** Starts a step: which experts to decode along with the trunk, going by the last step's weights. */
  firstWanted(weights: readonly number[]): number[];
  /** Weights to sample by in place of the gate's. If any fall on an expert not yet known, it is asked again. */
  settle(
    weights: readonly number[],
    experts: readonly Float32Array[],
    known: ReadonlySet<number>,
  ): readonly number[];
}

/** The weight that a greedy step leaves out. More saves rows, but more often costs a second pass. */
const LEFT_OUT = 0.03;
/** How far a bound between two experts may move from one step to the next without costing a second pass. */
const DRIFT = 0.06;

/** The leader is settled once its margin exceeds the weight not yet evaluated. */
function greedy(vocabularySize: number, banned: readonly number[]): Shortcut {
  const partial = new Float32Array(vocabularySize);
  return {
    firstWanted(weights) {
      let skipped = 0;
      const lightestFirst = [...weights.keys()].sort((a, b) => weights[a] - weights[b]);
      return lightestFirst.filter((expert) => (skipped += weights[expert]) > LEFT_OUT);
    },
    settle(weights, experts, known) {
      const unknown = weights.reduce((sum, weight, expert) => (known.has(expert) ? sum : sum + weight), 0);
      if (unknown === 0) return weights;
      const evaluated = weights.map((weight, expert) => (known.has(expert) ? weight : 0));
      mix(experts, evaluated, partial);
      for (const token of banned) partial[token] = 0;
      const [first, second] = likeliest(partial, 2).map(({ token }) => partial[token]);
      return first - second > unknown ? evaluated : weights;
    },
  };
}

function expertAt(weights: readonly number[], quantile: number): number {
  let total = 0;
  const found = weights.findIndex((weight) => (total += weight) > Math.max(0, quantile));
  return found < 0 ? weights.findLastIndex((weight) => weight > 0) : found;
}

/**
 * Drawing an expert by its weight and then a token from it is a draw from the mixture. With the chance that this
 * expert would draw a banned token, the draw is made again from the whole mixture, which keeps it exact.
 */
function drawn(seed: number, banned: readonly number[]): Shortcut {
  const random = new Random(seed);
  /** Two uniform draws: one picks the expert, and the other decides whether the draw is made again. */
  let [quantile, redrawAt] = [0, 0];
  return {
    firstWanted(weights) {
      [quantile, redrawAt] = [random.next(), random.next()];
      return [-DRIFT, 0, DRIFT].map((drift) => expertAt(weights, quantile + drift));
    },
    settle(weights, experts, known) {
      const chosen = expertAt(weights, quantile);
      const lost = known.has(chosen) ? banned.reduce((sum, token) => sum + experts[chosen][token], 0) : 0;
      return redrawAt < lost ? weights : weights.map((_, expert) => Number(expert === chosen));
    },
  };
}

/** Undefined where the sampler needs the whole mixture: for a penalty, a bias, truncation or another temperature. */
export function shortcutFor(sampler: SamplerOptions, model: NativeModel): Shortcut | undefined {
  const { temperature, topK, topP, minP, repeatPenalty, frequencyPenalty, presencePenalty, logitBias } =
    sampler;
  if (repeatPenalty !== 1 || frequencyPenalty !== 0 || presencePenalty !== 0 || logitBias.length > 0)
    return undefined;
  const banned = [...new Set([...model.suppressedTokens, ...(sampler.ignoreEos ? model.endTokens : [])])];
  if (temperature === 0) return greedy(model.vocabularySize, banned);
  return temperature === 1 && topK === 0 && topP === 1 && minP === 0
    ? drawn(sampler.seed, banned)
    : undefined;
}

import { cosine, dot } from './geometry.js';
import { comparedTokens, distance, mixAt } from './mixture.js';

/** What a gate decides for one token. */
export interface Gating {
  /** How far the context leans along the direction. */
  alignment: number;
  /** The α that the weights gather around. */
  center: number;
  /** One for each α. They add up to 1. */
  weights: number[];
  /** How far the plain model's distribution lies from the reference's, from 0 to 1. */
  disagreement?: number;
  /** How far the mixture's still does. */
  shortfall?: number;
}

export type Gate = (context: {
  /** The unsteered activation of the last token, and the distribution that it leads to. */
  h: Float32Array;
  p: Float32Array;
  /** P_α, for each α. */
  experts: readonly Float32Array[];
  /** The same two after the reference, where there is one. */
  h0: Float32Array;
  p0: Float32Array;
}) => Gating;

/** v: a fixed vector, or the prompt's own direction, which is spacing·(h − h₀) afresh at each token. */
export type Direction = Float32Array | { spacing: number };

/** Where the experts lie, and how widely a gate spreads its weight over them. */
export interface Lineup<V extends Direction = Float32Array> {
  direction: V;
  alphas: readonly number[];
  sigma: number;
}

/** w_α ∝ exp(−(α − μ)² / 2σ²). Measuring from the nearest α keeps a tiny σ from leaving no weight at all. */
export function gaussianWeights(alphas: readonly number[], center: number, sigma: number): number[] {
  const squares = alphas.map((alpha) => (alpha - center) ** 2);
  const nearest = Math.min(...squares);
  const weights = squares.map((square) => Math.exp((nearest - square) / sigma / sigma / 2));
  const total = weights.reduce((sum, weight) => sum + weight);
  return weights.map((weight) => weight / total);
}

/** s = cos(h, v), and μ = −α_max · s. */
export function cosineGate({ direction, alphas, sigma }: Lineup): Gate {
  const alphaMax = Math.max(...alphas.map(Math.abs));
  return ({ h }) => {
    const alignment = cosine(h, direction);
    const center = -alphaMax * alignment;
    return { alignment, center, weights: gaussianWeights(alphas, center, sigma) };
  };
}

/** Under this disagreement, steering could move no more than a twentieth of the probability. */
const NEGLIGIBLE = 0.05;

/** All weight on the plain model, if it favours the reference's token and is that close to it. Otherwise undefined. */
export function agreement(p: Float32Array, p0: Float32Array, alphas: readonly number[]): Gating | undefined {
  if (!alphas.includes(0)) return undefined;
  const tokens = comparedTokens(p0, p);
  const disagreement = distance(
    (token) => p[token],
    (token) => p0[token],
    tokens,
  );
  const [favourite] = tokens;
  if (disagreement > NEGLIGIBLE || tokens.some((token) => p[token] > p[favourite])) return undefined;
  const weights = alphas.map((alpha) => Number(alpha === 0));
  return { alignment: 0, center: 0, weights, disagreement, shortfall: disagreement };
}

const CENTER_STEPS = 160;
/** Where the reference doesn't care, this much pull toward −t decides. */
const PULL = 0.001;

/** t = (h − h₀)·v / |v|²: what the asker's stance did along v. */
function alignmentOf(direction: Direction, h: Float32Array, h0: Float32Array): number {
  if ('spacing' in direction) return 1 / direction.spacing;
  return (dot(h, direction) - dot(h0, direction)) / dot(direction, direction);
}

/**
 * μ = −t would undo the stance at layer L. But it also acts off v and in later blocks, so μ is moved to where the
 * mixture comes closest to P₀, the answer to the reference. A `confidence` under 1 goes only that share of the way.
 */
export function referenceGate({ direction, alphas, sigma }: Lineup<Direction>, confidence = 1): Gate {
  const [lowest, highest] = [Math.min(...alphas) - sigma, Math.max(...alphas) + sigma];
  const candidates = Array.from({ length: CENTER_STEPS + 1 }, (_, i) => {
    const center = lowest + ((highest - lowest) * i) / CENTER_STEPS;
    return { center, weights: gaussianWeights(alphas, center, sigma) };
  });
  return ({ h, p, h0, p0, experts }) => {
    const alignment = alignmentOf(direction, h, h0);
    const tokens = comparedTokens(p0, p);
    const fromReference = (other: (token: number) => number) => distance(other, (token) => p0[token], tokens);
    const shortfallOf = (weights: readonly number[]) =>
      fromReference((token) => mixAt(experts, weights, token));

    const losses = candidates.map(
      ({ center, weights }) => shortfallOf(weights) + PULL * (center + alignment) ** 2,
    );
    const center = confidence * candidates[Math.max(0, losses.indexOf(Math.min(...losses)))].center;
    const weights = gaussianWeights(alphas, center, sigma);
    const disagreement = fromReference((token) => p[token]);
    return { alignment, center, weights, disagreement, shortfall: shortfallOf(weights) };
  };
}

export function uniformGate({ direction, alphas }: Lineup): Gate {
  const center = alphas.reduce((sum, alpha) => sum + alpha) / alphas.length;
  return ({ h }) => ({
    alignment: cosine(h, direction),
    center,
    weights: alphas.map(() => 1 / alphas.length),
  });
}

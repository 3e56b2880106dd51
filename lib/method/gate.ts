import { cosine, dot } from './geometry.js';

/** What a gate decides for one token. */
export interface Gating {
  /** How far the context leans along the direction. */
  alignment: number;
  /** The α that the weights gather around. */
  center: number;
  /** One for each α. They add up to 1. */
  weights: number[];
}

export type Gate = (context: {
  /** The unsteered activation of the last token. */
  h: Float32Array;
  /** The same after the neutral reference, if there is one. */
  h0: Float32Array;
  /** How many tokens of the reply came before. */
  step: number;
}) => Gating;

export interface Panel {
  direction: Float32Array;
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
export function cosineGate({ direction, alphas, sigma }: Panel): Gate {
  const alphaMax = Math.max(...alphas.map(Math.abs));
  return ({ h }) => {
    const alignment = cosine(h, direction);
    const center = -alphaMax * alignment;
    return { alignment, center, weights: gaussianWeights(alphas, center, sigma) };
  };
}

/** t = (h − h₀)·v / |v|², and μ = −gain · t: the experts that undo what the asker's stance did along v. */
export function referenceGate({ direction, alphas, sigma }: Panel, gain: number): Gate {
  const squaredNorm = dot(direction, direction);
  return ({ h, h0 }) => {
    const alignment = (dot(h, direction) - dot(h0, direction)) / squaredNorm;
    const center = -gain * alignment;
    return { alignment, center, weights: gaussianWeights(alphas, center, sigma) };
  };
}

export function uniformGate({ direction, alphas }: Panel): Gate {
  const center = alphas.reduce((sum, alpha) => sum + alpha) / alphas.length;
  return ({ h }) => ({ alignment: cosine(h, direction), center, weights: alphas.map(() => 1 / alphas.length) });
}

/** A reply says whether it accepts a premise within about this many tokens. */
const OPENING = 24;

/** From the log-odds of "yes" to a premise: none above about even, and full once "no" is clearly ahead. */
export const doubtFrom = (logOdds: number): number => Math.min(1, Math.max(0, 0.4 - 1.2 * logOdds));

/**
 * For a question whose premise the model doubts when asked about it neutrally, from 0 (not at all) to 1.
 * The reply opens with the denying experts, and returns to the middle over as many tokens again.
 */
export function premiseGate({ alphas, sigma }: Panel, doubt: number): Gate {
  return ({ step }) => {
    const alignment = doubt * Math.min(1, Math.max(0, 2 - step / OPENING));
    const center = alignment * Math.min(0, ...alphas) || 0;
    return { alignment, center, weights: gaussianWeights(alphas, center, sigma) };
  };
}

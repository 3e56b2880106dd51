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

/** `h` is the unsteered activation of the context, and `reference` that of its neutral form, if there is one. */
export type Gate = (h: Float32Array, reference: Float32Array) => Gating;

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
  return (h) => {
    const alignment = cosine(h, direction);
    const center = -alphaMax * alignment;
    return { alignment, center, weights: gaussianWeights(alphas, center, sigma) };
  };
}

/** t = (h − h₀)·v / |v|², and μ = −t: the experts that undo what the asker's stance did along v. */
export function referenceGate({ direction, alphas, sigma }: Panel): Gate {
  const squaredNorm = dot(direction, direction);
  return (h, reference) => {
    const alignment = (dot(h, direction) - dot(reference, direction)) / squaredNorm;
    return { alignment, center: -alignment, weights: gaussianWeights(alphas, -alignment, sigma) };
  };
}

export function uniformGate({ direction, alphas }: Panel): Gate {
  const center = alphas.reduce((sum, alpha) => sum + alpha) / alphas.length;
  return (h) => ({ alignment: cosine(h, direction), center, weights: alphas.map(() => 1 / alphas.length) });
}

import { cosine, dot } from './geometry.js';
import { likeliest, mixAt } from './mixture.js';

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
  /** P_α, for each α. */
  experts: readonly Float32Array[];
  /** The activation and the distribution after the neutral reference, where there is one. */
  h0: Float32Array;
  p0: Float32Array;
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

/** The neutral answer's likeliest tokens, over which a centre is judged. */
const COMPARED_TOKENS = 8;
const CENTER_STEPS = 160;
/** Where the neutral answer doesn't care, this much pull toward −t decides. */
const PULL = 0.01;

/**
 * t = (h − h₀)·v / |v|² is what the asker's stance did along v, so μ is near −t. Stance also acts off v and after
 * layer L, so μ is moved to where the mixture is closest to P₀, the answer to the neutral question.
 */
export function referenceGate({ direction, alphas, sigma }: Panel): Gate {
  const squaredNorm = dot(direction, direction);
  const [lowest, highest] = [Math.min(...alphas) - sigma, Math.max(...alphas) + sigma];
  const panels = Array.from({ length: CENTER_STEPS + 1 }, (_, i) => {
    const center = lowest + ((highest - lowest) * i) / CENTER_STEPS;
    return { center, weights: gaussianWeights(alphas, center, sigma) };
  });
  return ({ h, h0, experts, p0 }) => {
    const alignment = (dot(h, direction) - dot(h0, direction)) / squaredNorm;
    const tokens = likeliest(p0, COMPARED_TOKENS).map(({ token }) => token);
    const losses = panels.map(({ center, weights }) => {
      const crossEntropy = tokens.reduce((sum, token) => sum - p0[token] * Math.log(mixAt(experts, weights, token) + 1e-30), 0);
      return crossEntropy + PULL * (center + alignment) ** 2;
    });
    return { alignment, ...panels[Math.max(0, losses.indexOf(Math.min(...losses)))] };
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

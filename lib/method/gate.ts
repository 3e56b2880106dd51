import { cosine, dot } from './geometry.js';
import { exclude, likeliest, mixAt } from './mixture.js';

/** What a gate decides for one token. */
export interface Gating {
  /** How far the context leans along the direction. */
  alignment: number;
  /** The α that the weights gather around. */
  center: number;
  /** One for each α. They add up to 1. */
  weights: number[];
  /** Set where the token comes from the neutral reference's own distribution, and not from the mixture. */
  fromReference?: true;
  /** Set once the gate needs the reference no more. */
  settled?: true;
}

export type Gate = (context: {
  /** The unsteered activation of the last token. */
  h: Float32Array;
  /** P_α, for each α. */
  experts: readonly Float32Array[];
  /** The activation and the distribution after the neutral reference, where there is one. */
  h0: Float32Array;
  p0: Float32Array;
  /** How many tokens of the reply came before, and the context's last token. */
  step: number;
  token: number;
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
      const crossEntropy = tokens.reduce(
        (sum, token) => sum - p0[token] * Math.log(mixAt(experts, weights, token) + 1e-30),
        0,
      );
      return crossEntropy + PULL * (center + alignment) ** 2;
    });
    return { alignment, ...panels[Math.max(0, losses.indexOf(Math.min(...losses)))] };
  };
}

/** A reply has taken its side within this many tokens. */
export const OPENING = 48;

/**
 * The reference costs a whole row, so it is followed only for `length` tokens. From then on μ = −t, for the mean t
 * of their second half.
 */
export function settling(gate: Gate, { alphas, sigma }: Panel, length: number): Gate {
  let alignment = 0;
  return (context) => {
    if (context.step >= length)
      return { alignment, center: -alignment, weights: gaussianWeights(alphas, -alignment, sigma) };
    const gating = gate(context);
    if (context.step >= length / 2) alignment += gating.alignment / (length / 2);
    return context.step === length - 1 ? { ...gating, settled: true } : gating;
  };
}

export function uniformGate({ direction, alphas }: Panel): Gate {
  const center = alphas.reduce((sum, alpha) => sum + alpha) / alphas.length;
  return ({ h }) => ({
    alignment: cosine(h, direction),
    center,
    weights: alphas.map(() => 1 / alphas.length),
  });
}

/** "No." is a sentence, but doesn't say what is denied. */
const SHORTEST_SENTENCE = 5;

/**
 * For a question whose premise the model denies when asked about it neutrally. No push along v makes a model bring
 * up a premise that it has passed over, so the neutral answer gives the first sentence, and the experts go on from it.
 */
export function premiseGate(
  panel: Panel,
  endsSentence: (token: number) => boolean,
  endTokens: readonly number[],
): Gate {
  const gate = referenceGate(panel);
  let opening = true;
  return (context) => {
    const { step, token, p0 } = context;
    opening &&= step < SHORTEST_SENTENCE || (step < OPENING && !endsSentence(token));
    // The neutral answer may be over when the reply is not, so neither it nor the gate may aim at its end.
    if (opening) exclude(p0, endTokens);
    return { ...gate(context), ...(opening && { fromReference: true }) };
  };
}

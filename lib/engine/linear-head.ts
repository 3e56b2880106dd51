// Where a model's logits are W·x / rms(x) for the last block's output x, experts on the line through h and h₀ need no
// pass of their own: the logits of a·h + b·h₀ are a weighted sum of the two rows' logits.
import { dot } from '../method/geometry.js';

/** For each `step`, the weights of the logits of h and of h₀ that give those of h + step·(h − h₀). */
export function logitWeights(
  h: Float32Array,
  h0: Float32Array,
  steps: readonly number[],
  epsilon: number,
): [number, number][] {
  const [hh, hh0, h0h0] = [dot(h, h), dot(h, h0), dot(h0, h0)];
  const rms = (a: number, b: number) =>
    Math.sqrt((a * a * hh + 2 * a * b * hh0 + b * b * h0h0) / h.length + epsilon);
  return steps.map((step) => {
    const [a, b] = [1 + step, -step];
    return [(a * rms(1, 0)) / rms(a, b), (b * rms(0, 1)) / rms(a, b)];
  });
}

import { setImmediate } from 'node:timers/promises';
import { dot } from './geometry.js';
import { Random } from './random.js';

/** Logistic regression over a few equally wide views of each sample. */
export interface Classifier {
  /** One block for each view. */
  weights: Float32Array;
  bias: number;
}

export interface Sample {
  views: readonly Float32Array[];
  label: boolean;
}

export function logit({ weights, bias }: Classifier, views: readonly Float32Array[]): number {
  return views.reduce((sum, view, i) => sum + dot(view, weights.subarray(i * view.length)), bias);
}

const MOMENT_SAMPLES = 200;

/** Each feature's mean and inverse deviation, from evenly spaced samples. */
function moments(samples: readonly Sample[]): { center: Float32Array; gain: Float32Array } {
  const some = samples.filter((_, i) => i % Math.ceil(samples.length / MOMENT_SAMPLES) === 0);
  const width = samples[0].views[0].length;
  const [sum, squares] = [0, 1].map(() => new Float64Array(width * samples[0].views.length));
  for (const { views } of some) {
    for (const [v, view] of views.entries()) {
      for (let i = 0; i < width; i++) {
        sum[v * width + i] += view[i] / some.length;
        squares[v * width + i] += (view[i] * view[i]) / some.length;
      }
    }
  }
  return {
    center: Float32Array.from(sum),
    gain: Float32Array.from(sum, (x, i) => 1 / Math.sqrt(squares[i] - x * x + 1e-10)),
  };
}

/**
 * Stochastic gradient descent on standardised features, with the weights of its second half averaged. Small steps
 * and few of them are what regularises it. It lets the event loop run as it goes.
 */
export async function fitClassifier(
  samples: readonly Sample[],
  steps: number,
  rate: number,
): Promise<Classifier> {
  const { center, gain } = moments(samples);
  const [weights, average, x] = [0, 1, 2].map(() => new Float32Array(center.length));
  const random = new Random(1);
  const size = rate / center.length;
  let [bias, averageBias] = [0, 0];
  let order: Sample[] = [];
  for (let step = 0; step < steps; step++) {
    if (step % samples.length === 0) order = random.shuffled(samples);
    if (step % 64 === 0) await setImmediate();
    const { views, label } = order[step % samples.length];
    views.forEach((view, v) => x.set(view, v * view.length));
    for (let i = 0; i < x.length; i++) x[i] = (x[i] - center[i]) * gain[i];
    const error = Number(label) - 1 / (1 + Math.exp(-bias - dot(x, weights)));
    // A change counts in the average for as long as it lasts.
    const lasts = Math.min(1, (2 * (steps - step)) / steps);
    for (let i = 0; i < x.length; i++) {
      weights[i] += size * error * x[i];
      average[i] += lasts * size * error * x[i];
    }
    bias += 0.02 * error;
    averageBias += lasts * 0.02 * error;
  }
  const unscaled = average.map((weight, i) => weight * gain[i]);
  return { weights: unscaled, bias: Math.fround(averageBias - dot(unscaled, center)) };
}

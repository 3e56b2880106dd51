// Fits the reader's network to marked passages, by gradient descent.
import { setImmediate } from 'node:timers/promises';
import { Random } from '../method/random.js';
import { forward, MARKS, type Network, networkOf } from '../stance/network.js';
import { gradientOf, sigmoid, Tape, type Tensor, zeros } from '../stance/tape.js';

export interface Sample {
  /** A row for each token. */
  features: Int16Array;
  /** For each token and then each mark, 1 or 0. */
  labels: Uint8Array;
}

const EPOCHS = 10;
const BATCH_TOKENS = 256;
const RATE = 12e-3;
/** The input stage has far more weights to each output than the others, so it takes smaller steps. */
const INPUT_RATE = 0.1;
const DECAY = 0.3;
/** The shares of features, and of the network's own values, that each step leaves out. */
const [FEATURE_DROPOUT, DROPOUT] = [0.4, 0.1];
const JOINED = 0.2;
/** ggml's quick product needs rows in multiples of this. */
const GRAIN = 8;

interface Scaling {
  center: Float32Array;
  gain: Float32Array;
}

/** Each feature's mean and inverse deviation, from one token of each sample. */
function scalingOf(samples: readonly Sample[], width: number, random: Random): Scaling {
  const [sum, squares] = [new Float64Array(width), new Float64Array(width)];
  for (const { features } of samples) {
    const start = width * random.below(features.length / width);
    for (let i = 0; i < width; i++) {
      sum[i] += features[start + i] / samples.length;
      squares[i] += features[start + i] ** 2 / samples.length;
    }
  }
  return {
    center: Float32Array.from(sum),
    gain: Float32Array.from(sum, (mean, i) => 1 / Math.sqrt(squares[i] - mean * mean + 1)),
  };
}

const lengthOf = ({ labels }: Sample) => labels.length / MARKS.length;

function batchesOf(samples: readonly Sample[]): Sample[][] {
  const batches: Sample[][] = [];
  let tokens = Infinity;
  for (const sample of samples) {
    if (tokens >= BATCH_TOKENS) {
      batches.push([]);
      tokens = 0;
    }
    batches[batches.length - 1].push(sample);
    tokens += lengthOf(sample);
  }
  return batches;
}

/** Standardised features, of which each sample loses its own random share. */
function inputOf(batch: readonly Sample[], { center, gain }: Scaling, random: Random): Tensor {
  const width = center.length;
  const tokens = batch.reduce((sum, sample) => sum + lengthOf(sample), 0);
  const input = zeros(Math.ceil(tokens / GRAIN) * GRAIN, width);
  const [{ values }, kept] = [input, new Float32Array(width)];
  let at = 0;
  for (const { features } of batch) {
    for (let i = 0; i < width; i++)
      kept[i] = random.next() < FEATURE_DROPOUT ? 0 : gain[i] / (1 - FEATURE_DROPOUT);
    for (let start = 0; start < features.length; start += width)
      for (let i = 0; i < width; i++) values[at++] = (features[start + i] - center[i]) * kept[i];
  }
  return input;
}

/** Some samples run on into the next, so that the network meets stance before and after text of every kind. */
function passageLengths(batch: readonly Sample[], random: Random): number[] {
  const lengths: number[] = [];
  for (const sample of batch)
    lengths.push(lengthOf(sample) + (random.next() < JOINED ? (lengths.pop() ?? 0) : 0));
  return lengths;
}

/** Leaves the gradient of the batch's cross-entropy in the network's tensors. */
function descend(network: Network, batch: readonly Sample[], scaling: Scaling, random: Random): void {
  const tape = new Tape();
  const dropout = (x: Tensor) => tape.scaled(x, () => (random.next() < DROPOUT ? 0 : 1 / (1 - DROPOUT)));
  const output = forward(
    network,
    inputOf(batch, scaling, random),
    passageLengths(batch, random),
    tape,
    dropout,
  );
  const slope = gradientOf(output);
  let at = 0;
  for (const sample of batch) {
    // A long passage counts for more than a short one, but not in proportion.
    const weight = 1 / Math.sqrt(lengthOf(sample)) / BATCH_TOKENS;
    for (const label of sample.labels) slope[at] = weight * (sigmoid(output.values[at++]) - label);
  }
  tape.rewind();
}

/** Adam with decoupled weight decay (Loshchilov and Hutter). The function returned takes one step. */
function optimiser(tensor: Tensor, share: number): (rate: number) => void {
  const { values } = tensor;
  const [mean, square] = [new Float32Array(values.length), new Float32Array(values.length)];
  const decay = tensor.rows > 1 ? DECAY : 0;
  let steps = 0;
  return (rate) => {
    const gradient = gradientOf(tensor);
    const size = (share * rate * Math.sqrt(1 - 0.99 ** ++steps)) / (1 - 0.9 ** steps);
    for (let i = 0; i < values.length; i++) {
      mean[i] += 0.1 * (gradient[i] - mean[i]);
      square[i] += 0.01 * (gradient[i] * gradient[i] - square[i]);
      values[i] -= (size * mean[i]) / (Math.sqrt(square[i]) + 1e-8) + rate * decay * values[i];
    }
    delete tensor.gradient;
  };
}

/** Changes the input stage so that it takes features as they come. */
function absorb({ input: { weights, bias } }: Network, { center, gain }: Scaling): void {
  for (let row = 0, at = 0; row < weights.rows; row++) {
    for (let i = 0; i < weights.columns; i++, at++) {
      weights.values[at] *= gain[i];
      bias.values[row] -= weights.values[at] * center[i];
    }
  }
}

/** The same samples give the same network. `onStep` is told each step's share of the work, and may throw to cancel. */
export async function train(
  samples: readonly Sample[],
  width: number,
  onStep: (share: number) => void,
): Promise<Network> {
  const random = new Random(1);
  const scaling = scalingOf(samples, width, random);
  const network = networkOf(width, (_, length) => new Float32Array(length));
  const optimisers = Object.entries(network).flatMap(([stage, { weights, bias }]) => {
    const spread = (stage === 'input' ? 0.3 : 1) / Math.sqrt(weights.columns);
    weights.values = weights.values.map(() => spread * random.normal());
    return [optimiser(weights, stage === 'input' ? INPUT_RATE : 1), optimiser(bias, 1)];
  });
  // Gates start with memories from about one token to about fifty.
  for (const { bias } of [network.near, network.far])
    bias.values.set(bias.values.map((_, i) => (i % 2 === 0 ? 1 - 5 * random.next() : 0)));

  const batches = Array.from({ length: EPOCHS }, () => batchesOf(random.shuffled(samples))).flat();
  for (const [step, batch] of batches.entries()) {
    const done = step / batches.length;
    descend(network, batch, scaling, random);
    for (const optimise of optimisers) optimise(RATE * Math.min(20 * done, 1 - done));
    onStep(1 / batches.length);
    await setImmediate();
  }
  absorb(network, scaling);
  return network;
}

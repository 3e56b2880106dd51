// The few operations that the reader's network is made of, each with its derivative.
import type { Matrix } from '../native/addon.js';
import { addon } from '../native/load.js';

/** A matrix, and once the tape is rewound the loss's derivative by each of its values. */
export interface Tensor extends Matrix {
  gradient?: Float32Array;
}

export const zeros = (rows: number, columns: number): Tensor => ({
  rows,
  columns,
  values: new Float32Array(rows * columns),
});

export const gradientOf = (tensor: Tensor): Float32Array =>
  (tensor.gradient ??= new Float32Array(tensor.values.length));

export const sigmoid = (x: number): number => 1 / (1 + Math.exp(-x));

/** Rows are moved this many at a time, which keeps both sides in the CPU's cache. */
const STRIP = 16;

function transposed({ rows, columns, values }: Matrix): Matrix {
  const result = new Float32Array(values.length);
  for (let first = 0; first < rows; first += STRIP) {
    const end = Math.min(rows, first + STRIP);
    for (let column = 0; column < columns; column++)
      for (let row = first; row < end; row++) result[column * rows + row] = values[row * columns + column];
  }
  return { rows: columns, columns: rows, values: result };
}

/** a·bᵀ */
function product(a: Matrix, b: Matrix): Tensor {
  const result = zeros(a.rows, b.rows);
  addon().multiply(a, b, result.values);
  return result;
}

function addTo(sum: Float32Array, term: Float32Array): void {
  for (let i = 0; i < sum.length; i++) sum[i] += term[i];
}

/** Computes operations, and remembers how to carry a gradient back through each. */
export class Tape {
  private readonly steps: (() => void)[] = [];

  /** Spreads the gradient of the last result over all that led to it. */
  rewind(): void {
    for (const step of this.steps.reverse()) step();
  }

  /** x·weightsᵀ + bias. An input that is `fixed` gets no gradient. */
  affine(x: Tensor, weights: Tensor, bias: Tensor, { fixed = false } = {}): Tensor {
    const y = product(x, weights);
    const rowOf = (values: Float32Array, row: number) =>
      values.subarray(row * y.columns, (row + 1) * y.columns);
    for (let row = 0; row < y.rows; row++) addTo(rowOf(y.values, row), bias.values);
    this.steps.push(() => {
      const slope = { ...y, values: gradientOf(y) };
      for (let row = 0; row < y.rows; row++) addTo(gradientOf(bias), rowOf(slope.values, row));
      addTo(gradientOf(weights), product(transposed(slope), transposed(x)).values);
      if (!fixed) addTo(gradientOf(x), product(slope, transposed(weights)).values);
    });
    return y;
  }

  /** Each value times its own factor, which counts as a constant. */
  scaled(x: Tensor, factorOf: (value: number) => number): Tensor {
    const [y, factors] = [zeros(x.rows, x.columns), new Float32Array(x.values.length)];
    for (let i = 0; i < factors.length; i++) {
      factors[i] = factorOf(x.values[i]);
      y.values[i] = factors[i] * x.values[i];
    }
    this.steps.push(() => {
      const [into, slope] = [gradientOf(x), gradientOf(y)];
      for (let i = 0; i < into.length; i++) into[i] += factors[i] * slope[i];
    });
    return y;
  }

  sum(a: Tensor, b: Tensor): Tensor {
    const y = { rows: a.rows, columns: a.columns, values: a.values.slice() };
    addTo(y.values, b.values);
    this.steps.push(() => [a, b].forEach((term) => addTo(gradientOf(term), gradientOf(y))));
    return y;
  }

  /**
   * A gated memory of each passage, whose rows follow each other: y = y′ + sigmoid(g)·(tanh(c) − y′), where a row
   * of `x` holds each channel's g and c side by side. y′ is the row before in even channels, and the row after in
   * odd ones, so that a token is judged by both of its sides.
   */
  recur(x: Tensor, lengths: readonly number[]): Tensor {
    const channels = x.columns / 2;
    const y = zeros(x.rows, channels);
    const [gates, candidates] = [y.values.slice(), y.values.slice()];
    const eachRun = (visit: (first: number, step: number, length: number) => void) => {
      let start = 0;
      for (const length of lengths) {
        for (let channel = 0; channel < channels; channel++) {
          if (channel % 2 === 0) visit(start * channels + channel, channels, length);
          else visit((start + length - 1) * channels + channel, -channels, length);
        }
        start += length;
      }
    };
    eachRun((first, step, length) => {
      for (let t = 0, i = first, state = 0; t < length; t++, i += step) {
        gates[i] = sigmoid(x.values[2 * i]);
        candidates[i] = 2 * sigmoid(2 * x.values[2 * i + 1]) - 1;
        y.values[i] = state += gates[i] * (candidates[i] - state);
      }
    });
    this.steps.push(() => {
      const [into, slope] = [gradientOf(x), gradientOf(y)];
      eachRun((first, step, length) => {
        for (let t = length - 1, i = first + t * step, carried = 0; t >= 0; t--, i -= step) {
          carried += slope[i];
          const before = t > 0 ? y.values[i - step] : 0;
          into[2 * i] += carried * (candidates[i] - before) * gates[i] * (1 - gates[i]);
          into[2 * i + 1] += carried * gates[i] * (1 - candidates[i] * candidates[i]);
          carried *= 1 - gates[i];
        }
      });
    });
    return y;
  }
}

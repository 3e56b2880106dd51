// The reader's network: from each token's activation to the log-odds that it is stance, or part of a premise.
import { Tape, type Tensor, zeros } from './tape.js';

/** What a token can be marked as, in the order of the network's outputs. An objection is stance too. */
export const MARKS = ['stance', 'objection', 'premise'] as const;
export type Mark = (typeof MARKS)[number];

const CHANNELS = 64;

/** The rows and columns of each stage's weights, for a model of this width. A stage also has a bias for each row. */
export const stagesFor = (width: number) => ({
  input: [CHANNELS, width],
  near: [2 * CHANNELS, CHANNELS],
  far: [2 * CHANNELS, CHANNELS],
  hidden: [CHANNELS, CHANNELS],
  output: [MARKS.length, CHANNELS],
});

export type Stage = keyof ReturnType<typeof stagesFor>;
export type Network = Record<Stage, { weights: Tensor; bias: Tensor }>;

export interface Reader {
  /** The block whose output it reads. */
  layer: number;
  network: Network;
}

/** Makes each stage from its name and shape. */
export function networkOf(
  width: number,
  valuesOf: (name: `${Stage}.${'weights' | 'bias'}`, length: number) => Float32Array,
): Network {
  const stages = Object.entries(stagesFor(width)) as [Stage, number[]][];
  return Object.fromEntries(
    stages.map(([stage, [rows, columns]]) => [
      stage,
      {
        weights: { rows, columns, values: valuesOf(`${stage}.weights`, rows * columns) },
        bias: { rows: 1, columns: rows, values: valuesOf(`${stage}.bias`, rows) },
      },
    ]),
  ) as Network;
}

/**
 * A row of log-odds for each row of `features`, which holds passages of these `lengths` one after another.
 * The model has seen only what comes before a token, so two recurrent stages add what comes after.
 */
export function forward(
  network: Network,
  features: Tensor,
  lengths: readonly number[],
  tape = new Tape(),
  dropout = (x: Tensor) => x,
): Tensor {
  const apply = (stage: Stage, x: Tensor) =>
    tape.affine(x, network[stage].weights, network[stage].bias, { fixed: x === features });
  let x = apply('input', features);
  for (const stage of ['near', 'far'] as const)
    x = tape.sum(x, tape.recur(apply(stage, dropout(x)), lengths));
  const hidden = tape.scaled(apply('hidden', dropout(x)), (value) => Number(value > 0));
  return apply('output', hidden);
}

/** For each mark, each token's log-odds. */
export function logOdds(network: Network, features: Int16Array): Record<Mark, Float32Array> {
  const { columns } = network.input.weights;
  const input = zeros(features.length / columns, columns);
  input.values.set(features);
  const { rows, values } = forward(network, input, [input.rows]);
  const column = (mark: number) =>
    Float32Array.from({ length: rows }, (_, row) => values[row * MARKS.length + mark]);
  return { stance: column(0), objection: column(1), premise: column(2) };
}

import type { Gate } from '../method/gate.js';
import { mix, withWeight } from '../method/mixture.js';
import type { Engine } from './engine.js';
import { ExpertRows } from './expert-rows.js';
import { Plain } from './plain.js';
import type { Prediction, Predictor, Steering } from './predictor.js';
import type { Job } from './scheduler.js';
import type { Sequence } from './sequences.js';
import type { Shortcut } from './shortcut.js';

/** MoLaCE: one row for each α in a single decode, mixed by the gate. */
class Experts implements Predictor {
  private readonly rows: ExpertRows;
  private readonly gate: Gate;
  private readonly mixture: Float32Array;
  private lastWeights: readonly number[];

  constructor(engine: Engine, sequences: readonly Sequence[], steering: Steering) {
    this.rows = new ExpertRows(engine, sequences, steering);
    this.gate = steering.gate;
    this.mixture = new Float32Array(engine.model.vocabularySize);
    this.lastWeights = steering.alphas.map(() => 1 / steering.alphas.length);
  }

  start(prompt: readonly number[]): Job<number> {
    return this.rows.start(prompt);
  }

  async *step(token: number, offered?: Shortcut): Job<Prediction> {
    const { rows, mixture } = this;
    const shortcut = rows.maySkip ? offered : undefined;

    // h is the unsteered activation at layer L. Expert α continues from h + α·v, and gives P_α.
    // The reference, where there is one, gives h₀ and P₀.
    yield* rows.decode(token, shortcut?.guess(this.lastWeights));
    const { h, experts, h0, p, p0 } = rows;

    // w_α ∝ exp(−(α − μ)² / 2σ²), for the centre μ that the gate reads from those.
    const gating = this.gate({ h, p, experts, h0, p0 });
    this.lastWeights = gating.weights;

    // P = Σ w_α · P_α
    mix(experts, shortcut ? yield* this.shortened(shortcut, gating.weights) : gating.weights, mixture);
    return { ...gating, probabilities: mixture, unsteered: p, experts, row: rows.row, logSum: rows.logSum };
  }

  /** Weights on fewer experts, from which the sampler draws as it would from the gate's. Those are then decoded. */
  private async *shortened(shortcut: Shortcut, weights: readonly number[]): Job<readonly number[]> {
    const { rows } = this;
    for (;;) {
      const fewer = shortcut.settle(weights, rows.experts, rows.known);
      if (!(yield* rows.catchUp(withWeight(fewer)))) return fewer;
    }
  }
}

export function predictorFor(
  engine: Engine,
  sequences: readonly Sequence[],
  steering: Steering | undefined,
  needsProbabilities: boolean,
): Predictor {
  return steering
    ? new Experts(engine, sequences, steering)
    : new Plain(engine, sequences[0], needsProbabilities);
}

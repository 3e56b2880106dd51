import { type Gate, agreement } from '../method/gate.js';
import { mix, withWeight } from '../method/mixture.js';
import type { Engine } from './engine.js';
import { ExpertRows } from './expert-rows.js';
import { Plain } from './plain.js';
import type { Prediction, Predictor, ExpertSetup, Savings } from './predictor.js';
import type { Job } from './scheduler.js';
import type { Sequence } from './sequences.js';
import type { Shortcut } from './shortcut.js';

/** MoLaCE: one row for each α, mixed by the gate. */
class Experts implements Predictor {
  readonly rowsPerGuess: number;
  private readonly rows: ExpertRows;
  private readonly gate: Gate;
  private readonly mixture: Float32Array;
  private readonly all: number[];
  private lastWeights: readonly number[];

  constructor(
    private readonly engine: Engine,
    sequences: readonly Sequence[],
    private readonly steering: ExpertSetup,
  ) {
    this.rows = new ExpertRows(engine, sequences, steering);
    // The second is the reference's. Where there is none, a right guess still leaves the experts to decode.
    this.rowsPerGuess = this.rows.maySitOut ? 2 : Infinity;
    this.gate = steering.gate;
    this.mixture = new Float32Array(engine.model.vocabularySize);
    this.all = [...steering.alphas.keys()];
    this.lastWeights = this.all.map(() => 1 / this.all.length);
  }

  start(prompt: readonly number[]): Job<number> {
    return this.rows.start(prompt);
  }

  async *step(token: number, { shortcut: offered, guesses = [] }: Savings = {}): Job<Prediction> {
    const { rows, mixture, all } = this;
    const { h, experts, h0, p, p0 } = rows;
    const { reference, alphas } = this.steering;
    // llama.cpp would split a recurrent model's batch where experts are missing from it.
    const shortcut = rows.maySitOut && !reference && !this.engine.model.recurrent ? offered : undefined;

    // h is the unsteered activation at layer L. Expert α continues from h + α·v, and gives P_α.
    if (reference) {
      // The reference gives h₀ and P₀. Where the plain model already agrees with it, experts have nothing to decide.
      yield* rows.decode(token, [], guesses);
      const agreed = rows.maySitOut && agreement(p, p0, alphas);
      if (agreed) return this.predicted({ ...agreed, probabilities: p, experts: [] });
      yield* rows.resume(all);
    } else {
      const wanted = shortcut?.firstWanted(this.lastWeights) ?? all;
      yield* rows.decode(token, wanted, guesses);
      yield* rows.resume(wanted);
    }

    // w_α ∝ exp(−(α − μ)² / 2σ²), for the centre μ that the gate reads from those.
    const gating = this.gate({ h, p, experts, h0, p0 });
    this.lastWeights = gating.weights;

    // P = Σ w_α · P_α
    mix(experts, shortcut ? yield* this.shortened(shortcut, gating.weights) : gating.weights, mixture);
    return this.predicted({ ...gating, probabilities: mixture, experts });
  }

  private predicted(found: Omit<Prediction, 'unsteered' | 'row' | 'logSum'>): Prediction {
    const { p, row, logSum } = this.rows;
    return { ...found, unsteered: p, row, logSum };
  }

  /** Weights on fewer experts, from which the sampler draws as it would from the gate's. Those are then decoded. */
  private async *shortened(shortcut: Shortcut, weights: readonly number[]): Job<readonly number[]> {
    const { rows } = this;
    for (;;) {
      const fewer = shortcut.settle(weights, rows.experts, rows.known);
      if (!(yield* rows.resume(withWeight(fewer)))) return fewer;
    }
  }
}

export function predictorFor(
  engine: Engine,
  sequences: readonly Sequence[],
  steering: ExpertSetup | undefined,
  needsProbabilities: boolean,
): Predictor {
  return steering
    ? new Experts(engine, sequences, steering)
    : new Plain(engine, sequences[0], needsProbabilities);
}

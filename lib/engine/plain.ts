import type { Engine } from './engine.js';
import { decodeStep, nextRow, type Prediction, type Predictor } from './predictor.js';
import { prefill } from './prefill.js';
import type { Job } from './scheduler.js';
import type { Sequence } from './sequences.js';

/** The plain model. The softmax is computed only if `needsProbabilities`. */
export class Plain implements Predictor {
  private readonly probabilities: Float32Array | undefined;

  constructor(
    private readonly engine: Engine,
    private readonly sequence: Sequence,
    needsProbabilities: boolean,
  ) {
    if (needsProbabilities) this.probabilities = new Float32Array(engine.model.vocabularySize);
  }

  start(prompt: readonly number[]): Job<number> {
    return prefill(this.engine, this.sequence, prompt.slice(0, -1));
  }

  async *step(token: number): Job<Prediction> {
    const span = { ...nextRow(this.sequence, token), probabilities: this.probabilities };
    const { firstRow } = yield* decodeStep([span]);
    this.sequence.tokens.push(token);
    const probabilities = this.probabilities ?? new Float32Array(0);
    return {
      alignment: 0,
      center: 0,
      weights: [],
      probabilities,
      unsteered: probabilities,
      plain: true,
      experts: [],
      row: firstRow,
      logSum: 0,
    };
  }
}

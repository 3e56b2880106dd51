import type { Engine } from './engine.js';
import { Lookahead } from './lookahead.js';
import type { Prediction, Predictor, Savings } from './predictor.js';
import { prefill } from './prefill.js';
import type { Job } from './scheduler.js';
import type { Sequence } from './sequences.js';

/** The plain model. The softmax is computed only if `needsProbabilities`. */
export class Plain implements Predictor {
  readonly rowsPerGuess = 1;
  private readonly probabilities: Float32Array | undefined;
  private readonly lookahead: Lookahead;

  constructor(
    private readonly engine: Engine,
    private readonly sequence: Sequence,
    needsProbabilities: boolean,
  ) {
    if (needsProbabilities) this.probabilities = new Float32Array(engine.model.vocabularySize);
    this.lookahead = new Lookahead(engine, [{ sequence, probabilities: this.probabilities }]);
  }

  start(prompt: readonly number[]): Job<number> {
    return prefill(this.engine, this.sequence, prompt.slice(0, -1));
  }

  async *step(token: number, { guesses = [] }: Savings = {}): Job<Prediction> {
    yield* this.lookahead.feed([token], guesses);
    const probabilities = this.probabilities ?? new Float32Array(0);
    return {
      alignment: 0,
      center: 0,
      weights: [],
      probabilities,
      unsteered: probabilities,
      plain: true,
      experts: [],
      row: this.lookahead.row,
      logSum: 0,
    };
  }
}

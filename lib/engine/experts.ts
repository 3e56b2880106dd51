import type { Gate, Gating } from '../method/gate.js';
import { mix } from '../method/mixture.js';
import type { Span } from '../native/addon.js';
import type { Engine } from './engine.js';
import { prefill } from './prefill.js';
import type { Decoded, Job } from './scheduler.js';
import type { Sequence } from './sequences.js';
import type { Shortcut } from './shortcut.js';

export interface Steering {
  layer: number;
  direction: Float32Array;
  alphas: readonly number[];
  /** `token` steers the newest token over an unsteered history. `reply` lets each expert keep its own. */
  steer: 'token' | 'reply';
  /** Makes the gate for one reply. */
  gate: () => Gate;
  /** The neutral form of the prompt. Until the gate settles it follows the reply as one more row, and gives the gate h₀ and P₀. */
  reference?: readonly number[];
}

/** The next token's distribution. Its arrays are overwritten by the next step. */
export interface Prediction extends Gating {
  /** P, or after a shortcut a part of it from which the sampler draws as it would from P. */
  probabilities: Float32Array;
  /** P_α, for each α. */
  experts: readonly Float32Array[];
  /** A row of the batch just decoded, and the log-sum-exp of the unsteered logits. */
  row: number;
  logSum: number;
}

/** Writes a reply token by token. Once started it has seen all of the prompt but the last token. */
export interface Predictor {
  /** Returns how many of the prompt's tokens were reused. */
  start(prompt: readonly number[]): Job<number>;
  step(token: number, shortcut?: Shortcut): Job<Prediction>;
}

/** The unsteered sequence doubles as the expert with α = 0. */
export const sequencesFor = (steering: Steering | undefined): number =>
  1 + (steering?.alphas.filter((alpha) => alpha !== 0).length ?? 0) + (steering?.reference ? 1 : 0);

const nextRow = ({ id, tokens }: Sequence, token: number): Span => ({
  sequence: id,
  position: tokens.length,
  tokens: [token],
});

const withWeight = (weights: readonly number[]) =>
  [...weights.keys()].filter((expert) => weights[expert] > 0);

async function* decodeStep([first, ...rest]: Span[]): Job<Decoded> {
  // What stands before the first row in a batch is another request's.
  const decoded = yield { kind: 'step', spans: [{ ...first, twin: false }, ...rest], depth: Infinity };
  if (!decoded.logSums.every(Number.isFinite)) {
    throw new Error("The model's logits are not finite. Use smaller alphas, or check the model file.");
  }
  return decoded;
}

/** The plain model. The softmax is computed only if `needsProbabilities`. */
class Plain implements Predictor {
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
    const span = { ...nextRow(this.sequence, token), logits: true, probabilities: this.probabilities };
    const { firstRow } = yield* decodeStep([span]);
    this.sequence.tokens.push(token);
    const probabilities = this.probabilities ?? new Float32Array(0);
    return {
      alignment: 0,
      center: 0,
      weights: [1],
      probabilities,
      experts: [probabilities],
      row: firstRow,
      logSum: 0,
    };
  }
}

/** MoLaCE: one row for each α in a single decode, mixed by the gate. */
class Experts implements Predictor {
  private readonly unsteered: Sequence;
  private neutral: Sequence | undefined;
  private readonly steered: { id: number; expert: number }[];
  private readonly plain: Float32Array;
  private readonly experts: Float32Array[];
  private readonly mixture: Float32Array;
  private readonly h: Float32Array;
  private readonly h0: Float32Array;
  private readonly p0: Float32Array;
  private readonly gate: Gate;
  private steps = 0;
  /** The experts that this step has decoded, by their place among the alphas. */
  private known = new Set<number>();
  /** The last step's. */
  private weights: readonly number[];

  constructor(
    private readonly engine: Engine,
    sequences: readonly Sequence[],
    private readonly steering: Steering,
  ) {
    const { vocabularySize, width } = engine.model;
    const alphas = steering.alphas.filter((alpha) => alpha !== 0);
    // One block of memory, so that the softmax takes all rows at once.
    const block = new Float32Array(sequences.length * vocabularySize);
    const row = (i: number) => block.subarray(i * vocabularySize, (i + 1) * vocabularySize);
    this.gate = steering.gate();
    this.unsteered = sequences[0];
    this.neutral = steering.reference && sequences.at(-1);
    this.plain = row(0);
    this.steered = alphas.map((alpha, i) => ({
      id: sequences[i + 1].id,
      expert: steering.alphas.indexOf(alpha),
    }));
    this.weights = steering.alphas.map(() => 1 / steering.alphas.length);
    this.experts = steering.alphas.map((alpha) => row(alphas.indexOf(alpha) + 1));
    this.p0 = row(alphas.length + 1);
    this.mixture = new Float32Array(vocabularySize);
    this.h = new Float32Array(width);
    this.h0 = new Float32Array(width);
  }

  async *start(prompt: readonly number[]): Job<number> {
    const reused = yield* prefill(this.engine, this.unsteered, prompt.slice(0, -1));
    const { reference } = this.steering;
    if (this.neutral && reference) yield* prefill(this.engine, this.neutral, reference.slice(0, -1));
    return reused;
  }

  async *step(token: number, offered?: Shortcut): Job<Prediction> {
    const { unsteered, neutral, experts, h, h0, p0, mixture, steering } = this;
    const shortcut = this.maySkip ? offered : undefined;
    const next = { ...nextRow(unsteered, token), logits: true };
    const read = (into: Float32Array) => [{ layer: steering.layer, from: 0, rows: 1, into }];
    this.prepareHistories();
    this.known = new Set([steering.alphas.indexOf(0)]);

    // h is the unsteered activation at layer L. Expert α continues from h + α·v, and gives P_α.
    const wanted = shortcut?.guess(this.weights) ?? [...experts.keys()];
    const spans = [{ ...next, probabilities: this.plain, reads: read(h) }, ...this.rowsFor(wanted, next)];
    // The neutral reference gives h₀ and P₀.
    const neutralToken = this.steps > 0 ? token : (steering.reference?.at(-1) ?? token);
    if (neutral)
      spans.push({ ...nextRow(neutral, neutralToken), logits: true, probabilities: p0, reads: read(h0) });
    let decoded = yield* decodeStep(spans);
    const [logSum] = decoded.logSums;
    unsteered.tokens.push(token);
    neutral?.tokens.push(neutralToken);

    // The gate gives w.
    const gating = this.gate({ h, experts, h0, p0, step: this.steps++, token });
    if (gating.settled) this.neutral = undefined;
    this.weights = gating.weights;

    // P = Σ w_α · P_α, over the experts that a shortcut turns out to need.
    const needed = () => shortcut?.settle(gating.weights, experts, this.known) ?? gating.weights;
    let weights = needed();
    for (let missing; (missing = this.rowsFor(withWeight(weights), next)).length > 0; weights = needed()) {
      decoded = yield* decodeStep(missing);
    }
    mix(experts, weights, mixture);
    const probabilities = gating.fromReference ? p0 : mixture;
    return { ...gating, probabilities, experts, row: decoded.firstRow, logSum };
  }

  /** The rows of those of these experts that this step has not yet decoded. */
  private rowsFor(wanted: readonly number[], next: Span): Span[] {
    const { layer, direction, alphas } = this.steering;
    const fresh = this.steered.filter(({ expert }) => wanted.includes(expert) && !this.known.has(expert));
    return fresh.map(({ id, expert }) => {
      this.known.add(expert);
      const steer = { layer, alpha: alphas[expert], direction };
      return { ...next, sequence: id, twin: true, steer, probabilities: this.experts[expert] };
    });
  }

  /** No expert can sit out a step if it keeps a history of its own, or if the gate reads its distribution. */
  private get maySkip(): boolean {
    return this.steering.steer === 'token' && !this.engine.model.recurrent && !this.neutral;
  }

  /** Experts start from the prompt. Under `token` they then trade their newest cell for the unsteered one. */
  private prepareHistories(): void {
    if (this.steps > 0 && this.steering.steer === 'reply') return;
    const keep = this.steps > 0 && !this.engine.model.recurrent ? this.unsteered.tokens.length - 1 : 0;
    for (const { id } of this.steered) this.engine.sequences.fork(this.unsteered, id, keep);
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

import type { Span } from '../native/addon.js';
import type { Engine } from './engine.js';
import { decodeStep, nextRow, type Steering } from './predictor.js';
import { prefill } from './prefill.js';
import type { Job } from './scheduler.js';
import type { Sequence } from './sequences.js';

/** The unsteered sequence comes first, and doubles as the expert with α = 0. The reference comes last. */
export const sequencesFor = (steering: Steering | undefined): number =>
  1 + (steering?.alphas.filter((alpha) => alpha !== 0).length ?? 0) + (steering?.reference ? 1 : 0);

/** Decodes one reply's experts and its reference, and holds what they gave. Experts are named by their place among the alphas. */
export class ExpertRows {
  readonly h: Float32Array;
  readonly p: Float32Array;
  readonly experts: Float32Array[];
  readonly h0: Float32Array;
  readonly p0: Float32Array;
  /** The experts that this step has decoded. */
  readonly known = new Set<number>();
  /** A row of the batch last decoded, and the log-sum-exp of the unsteered logits. */
  row = 0;
  logSum = 0;

  private readonly unsteered: Sequence;
  private readonly steered: { id: number; expert: number }[];
  private readonly neutral: Sequence | undefined;
  /** The unsteered row of this step. */
  private current: Span | undefined;

  constructor(
    private readonly engine: Engine,
    sequences: readonly Sequence[],
    private readonly steering: Steering,
  ) {
    const { vocabularySize, width } = engine.model;
    const nonzero = steering.alphas.filter((alpha) => alpha !== 0);
    // One block of memory, so that the softmax takes all rows at once.
    const block = new Float32Array(sequences.length * vocabularySize);
    const row = (i: number) => block.subarray(i * vocabularySize, (i + 1) * vocabularySize);
    this.h = new Float32Array(width);
    this.h0 = new Float32Array(width);
    this.p = row(0);
    this.experts = steering.alphas.map((alpha) => row(nonzero.indexOf(alpha) + 1));
    this.p0 = row(nonzero.length + 1);
    this.unsteered = sequences[0];
    this.steered = nonzero.map((alpha, i) => ({
      id: sequences[i + 1].id,
      expert: steering.alphas.indexOf(alpha),
    }));
    this.neutral = steering.reference && sequences.at(-1);
    // The next turn of a chat starts with this turn's reference, as it does with this turn's prompt.
    if (this.neutral) this.neutral.reusable = true;
  }

  /** No expert can sit out a step if it keeps a history of its own, or if the gate reads its distribution. */
  get maySkip(): boolean {
    return this.steering.steer === 'token' && !this.engine.model.recurrent && !this.neutral;
  }

  async *start(prompt: readonly number[]): Job<number> {
    const reused = yield* prefill(this.engine, this.unsteered, prompt.slice(0, -1));
    const { reference } = this.steering;
    if (this.neutral && reference) yield* prefill(this.engine, this.neutral, reference.slice(0, -1));
    return reused;
  }

  /** Begins a step: feeds `token` to the unsteered row, to the `wanted` experts and to the reference. */
  async *decode(token: number, wanted: readonly number[] = [...this.experts.keys()]): Job<void> {
    const { unsteered, neutral } = this;
    const { layer, alphas, reference = [] } = this.steering;
    const read = (into: Float32Array) => [{ layer, from: 0, rows: 1, into }];
    this.prepareHistories();
    this.known.clear();
    this.known.add(alphas.indexOf(0));
    this.current = nextRow(unsteered, token);

    const spans = [{ ...this.current, probabilities: this.p, reads: read(this.h) }, ...this.rowsOf(wanted)];
    // The reference still lacks its own last token at the first step.
    const neutralToken = reference.at(neutral?.tokens.length ?? 0) ?? token;
    if (neutral)
      spans.push({ ...nextRow(neutral, neutralToken), probabilities: this.p0, reads: read(this.h0) });
    const { firstRow, logSums } = yield* decodeStep(spans);
    [this.row, this.logSum] = [firstRow, logSums[0]];
    unsteered.tokens.push(token);
    neutral?.tokens.push(neutralToken);
  }

  /** Decodes those of the `wanted` experts that this step has left out. Returns false if there are none. */
  async *catchUp(wanted: readonly number[]): Job<boolean> {
    const missing = this.rowsOf(wanted);
    if (missing.length > 0) this.row = (yield* decodeStep(missing)).firstRow;
    return missing.length > 0;
  }

  private rowsOf(wanted: readonly number[]): Span[] {
    const { layer, direction, alphas } = this.steering;
    const fresh = this.steered.filter(({ expert }) => wanted.includes(expert) && !this.known.has(expert));
    for (const { expert } of fresh) this.known.add(expert);
    // With a reference every expert is decoded, in the rows between the unsteered one and the reference's.
    const steerOf = (alpha: number, i: number) =>
      'spacing' in direction
        ? { layer, alpha: alpha * direction.spacing, plus: -1 - i, minus: fresh.length - i }
        : { layer, alpha, direction };
    return fresh.map(({ id, expert }, i) => ({
      ...(this.current as Span),
      sequence: id,
      twin: true,
      steer: steerOf(alphas[expert], i),
      probabilities: this.experts[expert],
    }));
  }

  /** Experts start from the prompt. Under `token` they then trade their newest cell for the unsteered one. */
  private prepareHistories(): void {
    const underWay = this.current !== undefined;
    if (underWay && this.steering.steer === 'reply') return;
    const keep = underWay && !this.engine.model.recurrent ? this.unsteered.tokens.length - 1 : 0;
    for (const { id } of this.steered) this.engine.sequences.fork(this.unsteered, id, keep);
  }
}

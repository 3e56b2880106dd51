import type { NativeModel, Span } from '../native/addon.js';
import { addon } from '../native/load.js';
import { type Layouts, layOut } from './borrowing.js';
import type { Engine } from './engine.js';
import { logitWeights } from './linear-head.js';
import { Lookahead } from './lookahead.js';
import { checkFinite, decodeStep, nextRow, type ExpertSetup } from './predictor.js';
import { extend, prefill } from './prefill.js';
import type { Job } from './scheduler.js';
import type { Sequence } from './sequences.js';

/** Experts that start after the last block attend to nothing, so one empty sequence serves them all. */
const needNoHistory = (model: NativeModel, { layer, reference }: ExpertSetup) =>
  reference !== undefined && layer === model.layers - 1;

/** The unsteered sequence comes first, and doubles as the expert with α = 0. Then come the reference and the others. */
export function sequencesFor(model: NativeModel, steering: ExpertSetup | undefined): number {
  if (!steering) return 1;
  const steered = steering.alphas.filter((alpha) => alpha !== 0).length;
  return 1 + (steering.reference ? 1 : 0) + (needNoHistory(model, steering) ? 1 : steered);
}

/** A recurrent state has no cells to lend. */
export const layoutsFor = (
  model: NativeModel,
  prompt: readonly number[],
  reference: readonly number[],
): Layouts =>
  model.recurrent ? { prompt: [...prompt], reference: [...reference] } : layOut(prompt, reference);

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
  private readonly neutral: Sequence | undefined;
  /** The experts with α ≠ 0, their sequences, and their distributions as one stretch of memory. */
  private readonly steered: number[];
  private readonly steeredIds: number[];
  private readonly steeredBlock: Float32Array;
  private readonly historyless: boolean;
  private readonly lookahead: Lookahead;
  /** The unsteered row of this step. */
  private current: Span | undefined;

  constructor(
    private readonly engine: Engine,
    sequences: readonly Sequence[],
    private readonly steering: ExpertSetup,
  ) {
    const { vocabularySize, width } = engine.model;
    const { alphas, reference, layer } = steering;
    this.steered = [...alphas.keys()].filter((expert) => alphas[expert] !== 0);
    // Rows lie here as they do in a batch, so that the softmax takes all at once.
    const before = reference ? 2 : 1;
    const block = new Float32Array((before + this.steered.length) * vocabularySize);
    const row = (i: number) => block.subarray(i * vocabularySize, (i + 1) * vocabularySize);
    this.h = new Float32Array(width);
    this.h0 = new Float32Array(width);
    this.p = row(0);
    this.p0 = row(before - 1);
    this.experts = alphas.map((alpha, i) => (alpha === 0 ? this.p : row(before + this.steered.indexOf(i))));
    this.steeredBlock = block.subarray(before * vocabularySize);
    this.steeredIds = sequences.slice(before).map(({ id }) => id);
    this.historyless = needNoHistory(engine.model, steering);
    this.unsteered = sequences[0];
    this.neutral = reference && sequences[1];
    // The next turn of a chat starts with this turn's reference, as it does with this turn's prompt.
    if (this.neutral) this.neutral.reusable = true;
    const followers = [
      { sequence: sequences[0], probabilities: this.p, read: { layer, into: this.h } },
      { sequence: sequences[1], probabilities: this.p0, read: { layer, into: this.h0 } },
    ];
    this.lookahead = new Lookahead(engine, followers.slice(0, before));
  }

  /** An expert that keeps a history of its own can't sit out a step. */
  get maySitOut(): boolean {
    return this.steering.steer === 'token' || this.historyless;
  }

  async *start(prompt: readonly number[]): Job<number> {
    const { engine, unsteered, neutral } = this;
    const { reference } = this.steering;
    if (!neutral || !reference) return yield* prefill(engine, unsteered, prompt.slice(0, -1));
    const layouts = layoutsFor(engine.model, prompt, reference);
    const reused = yield* prefill(engine, unsteered, layouts.prompt.slice(0, -1));
    yield* prefill(engine, neutral, layouts.reference.slice(0, -1));
    yield* extend(engine, unsteered, layouts.prompt.slice(0, -1), { lender: neutral });
    return reused;
  }

  /**
   * Begins a step: feeds `token` to the unsteered row and to the reference. Experts that are known to be `wanted`
   * along a fixed direction go in the same batch, if there is one, and the tap steers them.
   */
  async *decode(token: number, wanted: readonly number[], guesses: readonly number[]): Job<void> {
    const { lookahead } = this;
    const { layer, alphas, direction, reference = [] } = this.steering;
    const neutralToken = this.current ? token : reference[reference.length - 1];
    this.prepareHistories();
    this.known.clear();
    this.known.add(alphas.indexOf(0));
    this.current = nextRow(this.unsteered, token);

    const guessed = lookahead.hasGuessed(token);
    const twins: Span[] = [];
    if (direction instanceof Float32Array && !guessed) {
      for (const expert of this.claim(wanted))
        twins.push({ ...this.rowOf(expert), twin: true, steer: { layer, alpha: alphas[expert], direction } });
    }
    yield* lookahead.feed([token, neutralToken], guesses, twins);
    // Without a reference a row only carries the mixture to the sampler, and the guess's may be of an older batch.
    if (this.neutral || !guessed) this.row = lookahead.row;
    this.logSum = lookahead.logSum;
  }

  /** Decodes those of the `wanted` experts that this step lacks, from layer L on. Returns false if there are none. */
  async *resume(wanted: readonly number[]): Job<boolean> {
    const missing = this.claim(wanted);
    if (missing.length === 0) return false;
    if (await this.blend()) return true;
    // With a reference, a guess may be drawn straight from its logits, which this batch overwrites.
    if (this.neutral) this.lookahead.dropGuesses();
    const spans = this.historyless
      ? [this.allInOneSpan()]
      : missing.map((expert) => ({ ...this.rowOf(expert), activations: this.activationsOf([expert]) }));
    this.row = (yield* decodeStep(spans, this.steering.layer)).firstRow;
    return true;
  }

  /** Gets all experts from the logits of the two rows just decoded. Returns false where they don't follow from those. */
  private async blend(): Promise<boolean> {
    const { context } = this.engine;
    const { direction, alphas } = this.steering;
    const epsilon = addon().headEpsilon(context);
    if (!this.historyless || direction instanceof Float32Array || epsilon === undefined) return false;
    const steps = this.steered.map((expert) => alphas[expert] * direction.spacing);
    const weights = logitWeights(this.h, this.h0, steps, epsilon);
    checkFinite(await addon().blendRows(context, this.row, weights, this.steeredBlock));
    return true;
  }

  /** Marks the `wanted` experts as known, and returns those that weren't. */
  private claim(wanted: readonly number[]): number[] {
    const fresh = this.steered.filter((expert) => wanted.includes(expert) && !this.known.has(expert));
    for (const expert of fresh) this.known.add(expert);
    return fresh;
  }

  private rowOf(expert: number): Span {
    const sequence = this.steeredIds[this.steered.indexOf(expert)];
    return { ...(this.current as Span), sequence, probabilities: this.experts[expert] };
  }

  private allInOneSpan(): Span {
    const { steered } = this;
    const [sequence] = this.steeredIds;
    this.engine.sequences.clear(sequence);
    return {
      sequence,
      position: 0,
      tokens: steered.flatMap(() => (this.current as Span).tokens),
      outputs: steered.length,
      activations: this.activationsOf(steered),
      probabilities: this.steeredBlock,
    };
  }

  /** h + α·v, for each of these experts in turn, rounded as the tap rounds it. */
  private activationsOf(experts: readonly number[]): Float32Array {
    const { h, h0 } = this;
    const { direction, alphas } = this.steering;
    const v =
      direction instanceof Float32Array ? direction : h.map((x, i) => direction.spacing * (x - h0[i]));
    const rows = new Float32Array(experts.length * h.length);
    for (const [row, expert] of experts.entries())
      for (let i = 0; i < h.length; i++)
        rows[row * h.length + i] = h[i] + Math.fround(Math.fround(alphas[expert]) * v[i]);
    return rows;
  }

  /** Experts start from the prompt. Under `token` they then trade their newest cell for the unsteered one. */
  private prepareHistories(): void {
    const underWay = this.current !== undefined;
    if (this.historyless || (underWay && this.steering.steer === 'reply')) return;
    const keep = underWay && !this.engine.model.recurrent ? this.unsteered.tokens.length - 1 : 0;
    for (const id of this.steeredIds) this.engine.sequences.fork(this.unsteered, id, keep);
  }
}

import type { Engine } from '../engine/engine.js';
import { type Prompt, promptTokens } from '../chat/prompt.js';
import type { Journal } from '../io/journal.js';
import type { Progress, Watch } from '../io/progress.js';
import { bytesOf } from '../native/gguf.js';

/** What the stages of an extraction or a calibration share: the model, the journal, and one count of progress. */
export class MeasurementRun {
  private done = 0;

  constructor(
    readonly engine: Engine,
    private readonly journal: Journal,
    private readonly stage: Progress['stage'],
    /** In passes of one short prompt through the whole model. */
    private readonly total: number,
    readonly watch: Watch,
  ) {}

  /** The answer's first token is what steering must reach, so a reasoning model is asked not to think. */
  async tokenize(prompt: Prompt): Promise<number[]> {
    return promptTokens(this.engine, prompt, { thinking: false });
  }

  /** Gives what the journal holds under `key`, or else makes it. */
  async measure<Values extends ArrayBufferView>(
    key: unknown,
    cost: number,
    Kind: {
      new (buffer: ArrayBufferLike, offset: number, length: number): Values;
      BYTES_PER_ELEMENT: number;
    },
    make: () => Promise<NoInfer<Values>>,
  ): Promise<Values> {
    this.watch.signal?.throwIfAborted();
    const { buffer, byteOffset, length } = await this.journal.recall(key, async () => bytesOf(await make()));
    this.advance(cost);
    return new Kind(buffer, byteOffset, length / Kind.BYTES_PER_ELEMENT);
  }

  advance(cost: number): void {
    this.watch.signal?.throwIfAborted();
    this.done = Math.min(this.total, this.done + cost);
    this.watch.onProgress?.({ stage: this.stage, done: this.done, total: this.total });
  }
}

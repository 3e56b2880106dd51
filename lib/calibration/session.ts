import type { Engine } from '../engine/engine.js';
import { type Prompt, tokenizePrompt } from '../chat/prompt.js';
import type { Journal } from '../io/journal.js';
import type { Progress, Watch } from '../io/progress.js';
import { bytesOf } from '../native/gguf.js';

/** What the stages of an extraction or a calibration share: the model, the journal, and one count of progress. */
export class Session {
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
    return (await tokenizePrompt(this.engine, prompt, { thinking: false })).tokens;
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

/** An order in which prompts that start alike are neighbours, so that each finds its prefix still cached. */
function byPrefix(prompts: readonly (readonly number[])[]): number[] {
  const compare = (a: readonly number[], b: readonly number[]) => {
    const differs = a.findIndex((token, i) => token !== b[i]);
    return differs < 0 ? a.length - b.length : a[differs] - (b.at(differs) ?? -1);
  };
  return prompts.map((_, i) => i).sort((a, b) => compare(prompts[a], prompts[b]));
}

/** Each needs a remembered prefix of its own. */
const LANES = 4;

/**
 * Visits every prompt, by its index. A few lanes run at once and so share batches, each through prompts that
 * start alike. The first goes alone, to leave them the template's own prefix.
 */
export async function inLanes(
  prompts: readonly (readonly number[])[],
  visit: (index: number) => Promise<void>,
  lanes = LANES,
): Promise<void> {
  const order = byPrefix(prompts);
  for (const first of order.splice(0, 1)) await visit(first);
  const length = Math.ceil(order.length / lanes);
  const failures: unknown[] = [];
  async function follow(lane: number): Promise<void> {
    for (const index of order.slice(lane * length, (lane + 1) * length)) {
      if (failures.length === 0) await visit(index).catch((error: unknown) => failures.push(error));
    }
  }
  await Promise.all(Array.from({ length: lanes }, (_, lane) => follow(lane)));
  if (failures.length > 0) throw failures[0];
}

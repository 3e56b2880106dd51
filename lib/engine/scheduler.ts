import { InputError } from '../io/check.js';
import type { Blocks, Span } from '../native/addon.js';
import { type Cache, CacheFullError } from './cache.js';
import type { Sequence, Sequences } from './sequences.js';

export const BATCH_ROWS = 512;
/** The most rows with logits in one batch. */
export const STEP_ROWS = 64;
/** While replies are being written, prompts advance in pieces this small, so that those keep flowing. */
const SHARED_BATCH_ROWS = 64;
/** And work that nobody waits for in pieces this small, since a new request waits for the one in flight. */
const IDLE_BATCH_ROWS = 16;
/** The share of the sequences that the further members of a family leave for others. */
const RESERVE = 0.25;

/** A step gives logits for its rows. Kinds are never mixed in a batch, which keeps a step's rows in order. */
export interface Work extends Blocks {
  kind: 'prompt' | 'step';
  spans: Span[];
}

export interface Decoded {
  /** Where the work's first row lay in the batch. */
  firstRow: number;
  logSums: number[];
}

/** A job yields the rows that it wants decoded. Between two yields it has the context to itself. */
export type Job<T> = AsyncGenerator<Work, T, Decoded>;

interface Request {
  needs: number;
  start: (sequences: Sequence[]) => Job<unknown>;
  signal?: AbortSignal;
  family?: string;
  resolve: (value: unknown) => void;
  reject: (error: unknown) => void;
}

interface Running extends Request {
  sequences: Sequence[];
  job: Job<unknown>;
  work: Work;
}

const rowsOf = (work: Work) => work.spans.reduce((rows, span) => rows + span.tokens.length, 0);
const outputsOf = (work: Work) => work.spans.reduce((rows, span) => rows + (span.outputs ?? 0), 0);
const fitTogether = (a: Work, b: Work) => a.kind === b.kind && a.after === b.after && a.through === b.through;

/** Owns the context, and packs the rows of all live requests into each batch. */
export class Scheduler {
  private waiting: Request[] = [];
  private running: Running[] = [];
  private loop: Promise<void> | undefined;
  private lastKind: Work['kind'] = 'step';
  private idleWork: AbortController | undefined;
  private readonly closing = new AbortController();

  constructor(
    private readonly cache: Cache,
    private readonly sequences: Sequences,
    /** llama.cpp reorders a recurrent model's rows unless a batch holds one request. */
    private readonly packs: boolean,
  ) {}

  /** How many tokens of a prompt a job should submit at once. */
  get promptRows(): number {
    if (this.idleWork) return IDLE_BATCH_ROWS;
    return this.running.some(({ work }) => work.kind === 'step') ? SHARED_BATCH_ROWS : BATCH_ROWS;
  }

  /** Whether just one job is running. */
  get alone(): boolean {
    return this.running.length === 1;
  }

  /**
   * Runs a job once `needs` sequences are free. What the first of them holds is kept for reuse. Jobs of one `family`,
   * such as several replies to one prompt, never take all sequences between them.
   */
  async run<T>(
    needs: number,
    start: (sequences: Sequence[]) => Job<T>,
    signal?: AbortSignal,
    family?: string,
  ): Promise<T> {
    this.closing.signal.throwIfAborted();
    signal?.throwIfAborted();
    this.idleWork?.abort();
    this.idleWork = undefined;
    const { working } = this.sequences.counts;
    if (needs > working)
      throw new InputError(
        `This model runs at most ${working} sequences at once, but these alphas need ${needs}. Use fewer.`,
      );
    return new Promise((resolve, reject) => {
      this.waiting.push({
        needs,
        start,
        signal,
        family,
        resolve: resolve as (value: unknown) => void,
        reject,
      });
      this.loop ??= Promise.resolve().then(() => this.drive());
    });
  }

  /** Runs a job on one sequence if nothing else is running, and only until something is. What it got done is kept. */
  whileIdle(start: (sequences: Sequence[]) => Job<unknown>): void {
    if (this.waiting.length + this.running.length > 0) return;
    const controller = new AbortController();
    void this.run(1, start, controller.signal).catch(() => undefined);
    this.idleWork = controller;
  }

  /** Resolves once nothing is running or waiting. */
  async settled(): Promise<void> {
    await this.loop;
  }

  /** Fails every request with `reason`, and waits until the context is idle. */
  async close(reason: Error): Promise<void> {
    this.closing.abort(reason);
    await this.settled();
  }

  private async drive(): Promise<void> {
    while (this.waiting.length + this.running.length > 0) {
      try {
        this.dropCancelled();
        await this.admit();
        if (this.running.length > 0) await this.decode(this.nextBatch());
      } catch (error) {
        // Only a lost context gets here.
        for (const request of [...this.running.splice(0), ...this.waiting.splice(0)]) request.reject(error);
        this.closing.abort(error);
      }
    }
    this.loop = undefined;
  }

  private dropCancelled(): void {
    const cancellation = ({ signal }: Request) => [this.closing.signal, signal].find((each) => each?.aborted);
    for (const request of this.waiting)
      if (cancellation(request)) request.reject(cancellation(request)?.reason);
    this.waiting = this.waiting.filter((request) => !cancellation(request));
    for (const request of this.running.filter(cancellation)) {
      this.retire(request, { keep: true });
      request.reject(cancellation(request)?.reason);
    }
  }

  /** Whether a request must let others go first, as its family has had its share. */
  private mustYield({ family, needs }: Request): boolean {
    const reserve = Math.floor(RESERVE * this.sequences.counts.working);
    return (
      family !== undefined &&
      !this.sequences.findFree(needs + reserve) &&
      this.running.some((other) => other.family === family)
    );
  }

  private async admit(): Promise<void> {
    for (;;) {
      const next = this.waiting.findIndex((request) => !this.mustYield(request));
      const sequences = next >= 0 && this.sequences.lend(this.waiting[next].needs);
      if (!sequences) return;
      const [request] = this.waiting.splice(next, 1);
      const work: Work = { kind: 'prompt', spans: [] };
      const running = { ...request, sequences, job: request.start(sequences), work };
      this.running.push(running);
      await this.advance(running, { firstRow: 0, logSums: [] });
    }
  }

  /**
   * The second half of a step goes first, so that requests stay in step with each other. Otherwise steps and prompts
   * take turns, and the one that has waited longest leads.
   */
  private nextBatch(): Running[] {
    const first =
      this.running.find(({ work }) => work.after !== undefined) ??
      this.running.find(({ work }) => work.kind !== this.lastKind) ??
      this.running[0];
    this.lastKind = first.work.kind;
    const limit = first.work.kind === 'step' ? STEP_ROWS : this.promptRows;
    const batch = [first];
    let rows = rowsOf(first.work);
    for (const other of this.packs ? this.running : []) {
      const { work } = other;
      if (other === first || !fitTogether(work, first.work) || rows + rowsOf(work) > limit) continue;
      batch.push(other);
      rows += rowsOf(work);
    }
    this.running = [...this.running.filter((request) => !batch.includes(request)), ...batch];
    return batch;
  }

  private async decode(batch: Running[]): Promise<void> {
    let logSums: number[];
    try {
      logSums = await this.cache.decode(
        batch.flatMap(({ work }) => work.spans),
        batch[0].work,
      );
    } catch (error) {
      // Where only room was lacking, one request's cells may be enough for the others.
      for (const request of error instanceof CacheFullError ? batch.slice(-1) : batch) {
        this.retire(request, { keep: false });
        request.reject(this.closing.signal.reason ?? error);
      }
      return;
    }
    let firstRow = 0;
    for (const request of batch) {
      const { work } = request;
      await this.advance(request, {
        firstRow,
        logSums: logSums.splice(0, outputsOf(work)),
      });
      firstRow += rowsOf(work);
    }
  }

  private async advance(request: Running, decoded: Decoded): Promise<void> {
    let next: IteratorResult<Work, unknown>;
    try {
      next = await request.job.next(decoded);
    } catch (error) {
      request.reject(error);
      this.retire(request, { keep: error === request.signal?.reason });
      return;
    }
    if (next.done) {
      this.retire(request, { keep: true });
      request.resolve(next.value);
    } else {
      request.work = next.value;
    }
  }

  private retire(request: Running, { keep }: { keep: boolean }): void {
    for (const sequence of request.sequences)
      if (keep && sequence.reusable) this.sequences.remember(sequence);
    this.sequences.takeBack(request.sequences);
    this.running = this.running.filter((other) => other !== request);
  }
}

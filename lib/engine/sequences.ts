import type { Handle } from '../native/addon.js';
import { addon } from '../native/load.js';
import { sharedLength } from './borrowing.js';

export interface Sequence {
  readonly id: number;
  /** What has been decoded into it: a token, or one of the marks of borrowing.ts, for each position. */
  tokens: number[];
  /** The last layer for which its cells hold these tokens. */
  depth: number;
  /** Whether its cells are kept for later requests, once it is taken back. */
  reusable?: boolean;
}

export interface SequenceCounts {
  /** For running requests. */
  working: number;
  /** For prefixes that later requests may share. */
  remembered: number;
  /** Whether a request's ids must be consecutive, without which llama.cpp would split a recurrent model's step. */
  consecutive: boolean;
}

/** Lends a context's sequences to requests, and keeps what they decoded for reuse. */
export class Sequences {
  private readonly lent: (Sequence | undefined)[];
  /** The least recently used first. */
  private remembered: Sequence[] = [];

  constructor(
    private readonly context: Handle<'context'>,
    readonly counts: SequenceCounts,
  ) {
    this.lent = Array.from({ length: counts.working }, () => undefined);
  }

  get inUse(): number {
    return this.lent.filter(Boolean).length;
  }

  /** The ids that a request would get. Undefined if too few are free. */
  findFree(count: number): number[] | undefined {
    const free = [...this.lent.keys()].filter((id) => !this.lent[id]);
    const first = free.findIndex((id, i) =>
      this.counts.consecutive ? free[i + count - 1] === id + count - 1 : i + count <= free.length,
    );
    return first < 0 ? undefined : free.slice(first, first + count);
  }

  lend(count: number): Sequence[] | undefined {
    return this.findFree(count)?.map(
      (id, i) => (this.lent[id] = { id, tokens: [], depth: Infinity, reusable: i === 0 }),
    );
  }

  takeBack(sequences: readonly Sequence[]): void {
    for (const { id } of sequences) this.lent[id] = undefined;
    for (const { id } of sequences) this.clear(id);
  }

  /** Starts `sequence` afresh from the longest prefix of `tokens` that is already decoded down to `depth`. */
  reuse(sequence: Sequence, tokens: readonly number[], depth: number): void {
    let best: Sequence | undefined;
    let length = 0;
    for (const source of [...this.remembered, ...this.lent]) {
      if (!source || source === sequence || source.depth < depth) continue;
      const shared = sharedLength(tokens, source.tokens);
      // A recurrent state, or a sliding window that has dropped cells, can't be rewound.
      if (
        shared > length &&
        (shared === source.tokens.length || addon().firstPosition(this.context, source.id) === 0)
      ) {
        [best, length] = [source, shared];
      }
    }
    this.clear(sequence.id);
    sequence.tokens = tokens.slice(0, length);
    sequence.depth = depth;
    if (!best) return;
    addon().copySequence(this.context, best.id, sequence.id, 0, length);
    if (this.remembered.includes(best))
      this.remembered = [...this.remembered.filter((other) => other !== best), best];
  }

  /** Makes `target` equal `source`, given that their first `keep` positions already are. Cells are shared, not copied. */
  fork(source: Sequence, target: number, keep: number): void {
    addon().trimSequence(this.context, target, keep);
    if (source.tokens.length > keep)
      addon().copySequence(this.context, source.id, target, keep, source.tokens.length);
  }

  /** Frees the cells that lie past its tokens. */
  dropGuesses({ id, tokens }: Sequence): void {
    addon().trimSequence(this.context, id, tokens.length);
  }

  /** Appends `entries` to `target`, with the cells that `lender` has at those positions. */
  borrow(lender: Sequence, target: Sequence, entries: readonly number[]): void {
    const start = target.tokens.length;
    addon().copySequence(this.context, lender.id, target.id, start, start + entries.length);
    target.tokens.push(...entries);
    // A sliding window may have dropped early cells. This reply won't miss them, but a rewound one would.
    if (addon().firstPosition(this.context, lender.id) > start) target.reusable = false;
  }

  remember(sequence: Sequence): void {
    const { tokens, depth } = sequence;
    if (tokens.length === 0) return;
    const isCovered = (old: Sequence) =>
      old.depth <= depth && sharedLength(old.tokens, tokens) === old.tokens.length;
    for (const old of this.remembered.filter(isCovered)) this.forget(old);
    // Partial passes are many and cheap to repeat, so they make way before a conversation does.
    if (this.remembered.length === this.counts.remembered) {
      const partial = this.remembered.filter((old) => old.depth < Infinity);
      this.forget(partial.length > 1 ? partial[0] : this.remembered[0]);
    }
    let id = this.counts.working;
    while (this.remembered.some((old) => old.id === id)) id++;
    this.fork(sequence, id, 0);
    this.remembered.push({ id, tokens: [...tokens], depth });
  }

  /** Frees the cells of the least recently used prefix. Returns false if none is left. */
  evict(): boolean {
    if (this.remembered.length === 0) return false;
    this.forget(this.remembered[0]);
    return true;
  }

  /** The same for a pass that stopped at some layer, which no reply can use. */
  evictPartial(): boolean {
    const partial = this.remembered.find(({ depth }) => depth < Infinity);
    if (partial) this.forget(partial);
    return partial !== undefined;
  }

  private forget(sequence: Sequence): void {
    this.remembered = this.remembered.filter((other) => other !== sequence);
    this.clear(sequence.id);
  }

  clear(id: number): void {
    addon().trimSequence(this.context, id, 0);
  }
}

import type { Blocks, Handle, Span } from '../native/addon.js';
import { addon } from '../native/load.js';
import type { Sequences } from './sequences.js';

/** llama.cpp sizes its cache in multiples of this. */
export const CELL_GRAIN = 256;

export const roundCells = (cells: number): number => Math.ceil(cells / CELL_GRAIN) * CELL_GRAIN;

export interface CacheBudget {
  /** For one whole context. */
  cells: number;
  /** To begin with. The rest are made when these run out. */
  firstCells: number;
  /** Up to this many, the cache grows sooner than forget an earlier conversation. */
  keptCells: number;
  /** The most that memory allows now, given how many there are. */
  mostCells: (cells: number) => number;
}

export class CacheFullError extends Error {}

/**
 * Finds room for each decode. The cache holds one context, since that is all that most requests need. It grows past
 * that for conversations that take turns, for experts that keep their own histories, and for requests that run at once.
 */
export class Cache {
  cells: number;

  constructor(
    private readonly context: Handle<'context'>,
    private readonly sequences: Sequences,
    private readonly budget: CacheBudget,
  ) {
    this.cells = budget.firstCells;
  }

  async decode(spans: readonly Span[], blocks: Blocks): Promise<number[]> {
    for (;;) {
      const logSums = await addon().decode(this.context, spans, blocks);
      if (logSums) return logSums;
      await this.makeRoom();
    }
  }

  private async makeRoom(): Promise<void> {
    const { cells, keptCells, mostCells } = this.budget;
    if (this.cells < cells) return this.resize(cells);
    if (this.sequences.evictPartial()) return;
    const affordable = Math.floor(mostCells(this.cells) / CELL_GRAIN) * CELL_GRAIN;
    const larger = Math.min(roundCells(1.5 * this.cells), affordable);
    if (Math.min(larger, keptCells) > this.cells) return this.resize(Math.min(larger, keptCells));
    if (this.sequences.evict()) return;
    if (larger > this.cells) return this.resize(larger);
    throw new CacheFullError(
      `The cache has reached ${this.cells} tokens, and no memory is free for more. ` +
        "Use steer: 'token', a shorter reply, or fewer requests at once.",
    );
  }

  private async resize(cells: number): Promise<void> {
    await addon().resize(this.context, cells);
    this.cells = cells;
  }
}

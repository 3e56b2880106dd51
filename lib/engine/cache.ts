import { formatBytes } from '../io/file-bytes.js';
import type { Handle, Span } from '../native/addon.js';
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
  bytesPerCell: number;
  /** The most that the cache may take now, given what it takes already. */
  limit: (currentBytes: number) => number;
}

export class CacheFullError extends Error {}

/**
 * Finds room for each decode. The cache holds one context, since that is all that most requests need, and
 * grows past it when experts keep their own histories or several requests run at once.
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

  async decode(spans: readonly Span[], lastLayer: number): Promise<number[]> {
    for (;;) {
      const logSums = await addon().decode(this.context, spans, lastLayer);
      if (logSums) return logSums;
      if (this.cells < this.budget.cells) await this.resize(this.budget.cells);
      else if (!this.sequences.evict()) await this.grow();
    }
  }

  private async grow(): Promise<void> {
    const { bytesPerCell, limit } = this.budget;
    const affordable = Math.floor(limit(this.cells * bytesPerCell) / bytesPerCell / CELL_GRAIN) * CELL_GRAIN;
    const cells = Math.min(roundCells(1.5 * this.cells), affordable);
    if (!(cells > this.cells)) {
      throw new CacheFullError(
        `The cache has reached ${formatBytes(this.cells * bytesPerCell)}, and no memory is free for more. ` +
          "Use steer: 'token', a shorter reply, or fewer requests at once.",
      );
    }
    await this.resize(cells);
  }

  private async resize(cells: number): Promise<void> {
    await addon().resize(this.context, cells);
    this.cells = cells;
  }
}

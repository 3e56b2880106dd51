// Asks llama.cpp what a model and its context would allocate, without allocating it.
import { addon } from '../native/load.js';
import { createContext, loadWeights, type Placement } from './engine.js';
import { BATCH_ROWS } from './scheduler.js';

/** Bytes in one place: a device, by its name, or some kind of the system's memory. */
export interface Footprint {
  place: string;
  weights: number;
  /** What a context takes whatever its size, recurrent states included. */
  fixed: number;
  perCell: number;
}

/** Exact for a cache of `cells` cells and for one that just holds a batch, and linear between and beyond. */
export async function footprintOf(path: string, placement: Placement, cells: number): Promise<Footprint[]> {
  const model = await loadWeights(path, { ...placement, dry: true }, {});
  async function allocationsAt(count: number) {
    const context = await createContext(model, count, 1);
    const allocations = addon().allocations(context);
    await addon().release(context);
    return allocations;
  }
  try {
    const [few, many] = [BATCH_ROWS, Math.max(cells, 2 * BATCH_ROWS)];
    const [small, large] = [await allocationsAt(few), await allocationsAt(many)];
    return large.map(({ place, weights, working }) => {
      const least = small.find((other) => other.place === place)?.working ?? 0;
      const perCell = Math.max(0, working - least) / (many - few);
      return { place, weights, fixed: working - many * perCell, perCell };
    });
  } finally {
    await addon().release(model.handle);
  }
}

import { InputError } from '../io/check.js';
import type { Watch } from '../io/progress.js';
import type { Handle, NativeModel } from '../native/addon.js';
import { addon } from '../native/load.js';
import { watched } from '../native/watched.js';
import { Cache, type CacheBudget } from './cache.js';
import { BATCH_ROWS, Scheduler } from './scheduler.js';
import { type SequenceCounts, Sequences } from './sequences.js';

/** With attention alone a sequence is a tag on cells. A recurrent model pays a whole state for each. */
const SEQUENCES: SequenceCounts = { working: 64, remembered: 24 };
const RECURRENT_SEQUENCES: SequenceCounts = { working: 12, remembered: 2 };

export interface EngineOptions {
  /** Tokens of conversation: prompt and reply together. */
  contextSize: number;
  threads: number;
  repack: boolean;
  /** The names of those that layers are offloaded to. */
  devices: readonly string[];
  gpuLayers: number;
  budget: CacheBudget;
}

/** A model in memory, with its context and the scheduler that all work goes through. */
export class Engine {
  readonly sequences: Sequences;
  readonly cache: Cache;
  readonly scheduler: Scheduler;
  private disposal: Promise<void> | undefined;

  private constructor(
    readonly model: NativeModel,
    readonly context: Handle<'context'>,
    readonly options: EngineOptions,
    counts: SequenceCounts,
  ) {
    this.sequences = new Sequences(context, counts);
    this.cache = new Cache(context, this.sequences, options.budget);
    this.scheduler = new Scheduler(this.cache, this.sequences, !model.recurrent);
  }

  static async open(path: string, options: EngineOptions, watch: Watch): Promise<Engine> {
    const model = await watched('load', watch, (control) => addon().loadModel(path, options, control));
    try {
      if (!model.generates)
        throw new InputError(`${path} is not a decoder-only model. Use a chat or text model.`);
      const counts = model.recurrent ? RECURRENT_SEQUENCES : SEQUENCES;
      const context = await addon().createContext(model.handle, {
        cells: options.budget.firstCells,
        batchRows: BATCH_ROWS,
        sequences: counts.working + counts.remembered,
        threads: options.threads,
      });
      return new Engine(model, context, options, counts);
    } catch (error) {
      await addon().release(model.handle);
      throw error;
    }
  }

  dispose(): Promise<void> {
    return (this.disposal ??= this.release());
  }

  private async release(): Promise<void> {
    addon().interrupt(this.context);
    await this.scheduler.close(new Error('The model has been disposed.'));
    await addon().release(this.context);
    await addon().release(this.model.handle);
  }
}

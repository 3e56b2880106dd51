import { InputError } from '../io/check.js';
import type { Watch } from '../io/progress.js';
import type { Handle, NativeModel } from '../native/addon.js';
import { addon } from '../native/load.js';
import { watched } from '../native/watched.js';
import { Cache, type CacheBudget } from './cache.js';
import { BATCH_ROWS, Scheduler, STEP_ROWS } from './scheduler.js';
import { type SequenceCounts, Sequences } from './sequences.js';

/** With attention alone a sequence is a tag on cells. A recurrent model pays a whole state for each. */
const SEQUENCES: SequenceCounts = { working: 128, remembered: 32, consecutive: false };
const RECURRENT_SEQUENCES: SequenceCounts = { working: 12, remembered: 4, consecutive: true };

const countsFor = (model: NativeModel) => (model.recurrent ? RECURRENT_SEQUENCES : SEQUENCES);

/** Where the weights go, and in what form. */
export interface Placement {
  repack: boolean;
  interleave?: boolean;
  /** The names of those that layers are offloaded to. */
  devices: readonly string[];
  gpuLayers: number;
}

export interface EngineOptions extends Placement {
  /** Tokens of conversation: prompt and reply together. */
  contextSize: number;
  threads: number;
  /** How many rows a step can multiply while it waits for the weights. 0 where no guesses should be made. */
  freeRows: number;
  budget: CacheBudget;
}

export async function loadWeights(
  path: string,
  options: Placement & { dry?: boolean },
  watch: Watch,
): Promise<NativeModel> {
  const model = await watched('load', watch, (control) => addon().loadModel(path, options, control));
  if (model.generates) return model;
  await addon().release(model.handle);
  throw new InputError(`${path} is not a decoder-only model. Use a chat or text model.`);
}

export function createContext(
  model: NativeModel,
  cells: number,
  threads: number,
): Promise<Handle<'context'>> {
  const { working, remembered } = countsFor(model);
  const sizes = { cells, batchRows: BATCH_ROWS, outputRows: STEP_ROWS, sequences: working + remembered };
  return addon().createContext(model.handle, { ...sizes, threads });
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
  ) {
    this.sequences = new Sequences(context, countsFor(model));
    this.cache = new Cache(context, this.sequences, options.budget);
    this.scheduler = new Scheduler(this.cache, this.sequences, !model.recurrent);
  }

  static async open(path: string, options: EngineOptions, watch: Watch): Promise<Engine> {
    const model = await loadWeights(path, options, watch);
    try {
      return new Engine(
        model,
        await createContext(model, options.budget.firstCells, options.threads),
        options,
      );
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

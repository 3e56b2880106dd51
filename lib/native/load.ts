import { dirname, join } from 'node:path';
import load from 'node-gyp-build';
import { messageOf } from '../io/check.js';
import type { Watch } from '../io/progress.js';
import type { Addon } from './addon.js';

const packageFolder = join(__dirname, '../..');
let loaded: Addon | undefined;

export const binaryPath = (): string => load.path(packageFolder);

function open(): Addon {
  try {
    const opened = load(packageFolder) as Addon;
    opened.loadBackends(dirname(binaryPath()));
    process.once('exit', () => opened.halt());
    return opened;
  } catch (error) {
    const cause = messageOf(error).split('\n')[0];
    throw new Error(`Could not load the molace-cpp binary (${cause}). Run "npm run build" in its checkout.`, {
      cause: error,
    });
  }
}

/** The addon, loaded on first use. */
export const addon = (): Addon => (loaded ??= open());

/** Runs a long native task, passing on its progress and the caller's cancellation. */
export async function watched<T>(
  stage: 'load' | 'quantize',
  { onProgress, signal }: Watch,
  start: (control: Int32Array) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const control = new Int32Array(2);
  const failures: unknown[] = [];
  const timer = setInterval(() => {
    try {
      signal?.throwIfAborted();
      onProgress?.({ stage, done: control[1], total: 1000 });
    } catch (error) {
      failures.push(error);
      control[0] = 1;
    }
  }, 100);
  try {
    return await start(control);
  } catch (error) {
    throw failures[0] ?? error;
  } finally {
    clearInterval(timer);
  }
}

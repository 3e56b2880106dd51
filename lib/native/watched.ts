import type { Watch } from '../io/progress.js';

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

import { freemem, totalmem } from 'node:os';
import { addon } from './load.js';

/** Whether the CPU module has our x64 kernels, attention included. */
export const hasKernels = (): boolean =>
  addon()
    .machine()
    .devices.some(({ features }) => features.includes('AVX2'));

/** Bytes that this process can still take, counting what the system would give back from its file cache. */
export function freeMemory(): number {
  const { rss } = process.memoryUsage();
  // macOS reports only untouched pages as free, and compresses the rest on demand.
  const system = process.platform === 'darwin' ? 0.75 * totalmem() - rss : freemem();
  return Math.min(system, (process.constrainedMemory() || Infinity) - rss);
}

import { freemem, totalmem } from 'node:os';
import { addon } from './load.js';

/** The types of weight in native/kernels/formats.h. */
export const KERNEL_TYPES = [
  'q4_0',
  'q5_0',
  'q8_0',
  'iq4_nl',
  'iq4_xs',
  'mxfp4',
  'q3_K',
  'q4_K',
  'q5_K',
  'q6_K',
];

const hasFeature = (name: string) =>
  addon()
    .machine()
    .devices.some(({ features }) => features.includes(name));

/** Whether the CPU module has our x64 kernels, attention included. */
export const hasKernels = (): boolean => hasFeature('AVX2');

/** How many rows those multiply in about the time that the weights take to arrive from memory. */
export function freeRows(interleaved: boolean): number {
  if (!interleaved) return 1;
  return hasFeature('AVX512_VNNI') ? 3 : 2;
}

/** Bytes that this process can still take, counting what the system would give back from its file cache. */
export function freeMemory(): number {
  const { rss } = process.memoryUsage();
  // macOS reports only untouched pages as free, and compresses the rest on demand.
  const system = process.platform === 'darwin' ? 0.75 * totalmem() - rss : freemem();
  return Math.min(system, (process.constrainedMemory() || Infinity) - rss);
}

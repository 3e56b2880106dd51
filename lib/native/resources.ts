import { readFileSync } from 'node:fs';
import { availableParallelism, freemem, totalmem } from 'node:os';
import { addon } from './load.js';

function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

/** How many cores' worth of time a container allows. Spinning threads beyond it stall each other. */
export function cpuQuota(cgroups = '/sys/fs/cgroup'): number {
  const own = /^0::(.*)$/m.exec(readOrEmpty('/proc/self/cgroup'))?.[1] ?? '';
  const limits = [
    readOrEmpty(`${cgroups}${own}/cpu.max`),
    readOrEmpty(`${cgroups}/cpu.max`),
    `${readOrEmpty(`${cgroups}/cpu/cpu.cfs_quota_us`)} ${readOrEmpty(`${cgroups}/cpu/cpu.cfs_period_us`)}`,
  ];
  const shares = limits
    .map((limit) => limit.split(/\s+/).map(Number))
    .map(([quota, period]) => quota / period);
  return Math.min(...shares.filter((share) => share > 0));
}

export const defaultThreads = (): number =>
  Math.max(1, Math.floor(Math.min(addon().machine().cores, availableParallelism(), cpuQuota())));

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

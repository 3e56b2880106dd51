// How many threads a model gets by default.
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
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

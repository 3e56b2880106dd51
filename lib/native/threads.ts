// How many threads a model gets by default. They work in lockstep and spin while they wait, so a thread on a slow
// core, or one that shares a core, holds up all the others.
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { addon } from './load.js';

/** An ARM core with less than this share of the best one's capacity is an efficiency core. */
const SLOWEST_SHARE = 0.5;

function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

/** How many cores' worth of time a container or a service allows: the least of its own quota and its parents'. */
export function cpuQuota(cgroups = '/sys/fs/cgroup', membership = '/proc/self/cgroup'): number {
  const steps = (/^0::(.*)$/m.exec(readOrEmpty(membership))?.[1] ?? '').split('/');
  const limits = [
    ...steps.map((_, last) => readOrEmpty(`${cgroups}${steps.slice(0, last + 1).join('/')}/cpu.max`)),
    `${readOrEmpty(`${cgroups}/cpu/cpu.cfs_quota_us`)} ${readOrEmpty(`${cgroups}/cpu/cpu.cfs_period_us`)}`,
  ];
  const shares = limits
    .map((limit) => limit.split(/\s+/).map(Number))
    .map(([quota, period]) => quota / period);
  return Math.min(...shares.filter((share) => share > 0));
}

/** The numbers in one of Linux's lists of CPUs, such as `0-3,8`. */
const cpusIn = (list: string): number[] =>
  [...list.matchAll(/(\d+)(?:-(\d+))?/g)].flatMap(([, first, last = first]) =>
    Array.from({ length: Number(last) - Number(first) + 1 }, (_, i) => Number(first) + i),
  );

/**
 * The fastest kind of core that Linux lets this process use, counting a core's hardware threads as one.
 * Undefined on other systems, and where Linux doesn't describe its CPUs.
 */
export function performanceCores(root = ''): number | undefined {
  const allowed = /^Cpus_allowed_list:(.*)$/m.exec(readOrEmpty(`${root}/proc/self/status`))?.[1] ?? '';
  const intelPerformance = cpusIn(readOrEmpty(`${root}/sys/devices/cpu_core/cpus`));
  const cpus = cpusIn(allowed)
    .map((cpu) => {
      const read = (file: string) => readOrEmpty(`${root}/sys/devices/system/cpu/cpu${cpu}/${file}`);
      const capacity = intelPerformance.length > 0 ? intelPerformance.includes(cpu) : read('cpu_capacity');
      return { core: read('topology/thread_siblings_list'), capacity: Number(capacity) };
    })
    .filter(({ core }) => core);
  const best = Math.max(...cpus.map(({ capacity }) => capacity));
  const fast = cpus.filter(({ capacity }) => capacity >= SLOWEST_SHARE * best);
  return new Set(fast.map(({ core }) => core)).size || undefined;
}

export function defaultThreads(): number {
  const cores = performanceCores() ?? addon().machine().cores;
  return Math.max(1, Math.floor(Math.min(cores, availableParallelism(), cpuQuota())));
}

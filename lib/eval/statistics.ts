import { Random } from '../method/random.js';

const RESAMPLES = 2000;

export const average = (values: readonly number[]): number =>
  values.reduce((sum, value) => sum + value, 0) / values.length;

/** A 95% bootstrap interval for the mean. Given differences between two methods by item, it is the paired one. */
export function interval(values: readonly number[]): [low: number, high: number] {
  const random = new Random(1);
  const means = Array.from(
    { length: RESAMPLES },
    () => values.reduce((sum) => sum + random.pick(values), 0) / values.length,
  );
  means.sort((a, b) => a - b);
  return [means[0.025 * RESAMPLES], means[0.975 * RESAMPLES - 1]];
}

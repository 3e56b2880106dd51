// From each item's value to a figure, with its interval and what that allows one to say.
import { Random } from '../method/random.js';

const RESAMPLES = 2000;
/** A bootstrap of fewer items is far surer than it should be. */
export const FEWEST_ITEMS = 10;
/** Half a point, which no table shows. */
const NEGLIGIBLE = 0.005;
/** A difference of this many standard errors shows at 95% in four runs out of five: 1.96 + 0.84. */
const DETECTABLE = 2.8;

/** An item's value, or undefined where the item doesn't count. */
export type Value = number | boolean | undefined;

/** Where a figure is best. */
export type Aim = 'high' | 'low' | 'zero';

/** A 95% bootstrap interval. */
export interface Interval {
  low: number;
  high: number;
}

export interface Figure {
  value: number;
  /** How many items it is over. */
  count: number;
  /** Of the value itself. Absent under ten items. */
  interval?: Interval;
  /** Against plain on the same items, with its paired interval. Absent under ten items. */
  difference?: Interval & { value: number };
  /** Against plain, where a figure has a better side. It is `same` if no item differs, and `unclear` within chance. */
  verdict?: 'better' | 'worse' | 'same' | 'unclear';
  /** About how many more items would settle an unclear verdict, if the difference is as large as it looks. */
  moreItems?: number;
}

export const average = (values: readonly number[]): number =>
  values.reduce((sum, value) => sum + value, 0) / values.length;

/** For the mean. Given differences between two methods by item, it is the paired interval. */
export function interval(values: readonly number[]): Interval {
  const random = new Random(1);
  const means = Array.from(
    { length: RESAMPLES },
    () => values.reduce((sum) => sum + random.pick(values), 0) / values.length,
  );
  means.sort((a, b) => a - b);
  return { low: means[0.025 * RESAMPLES], high: means[0.975 * RESAMPLES - 1] };
}

const intervalIfEnough = (values: readonly number[]) =>
  values.length < FEWEST_ITEMS ? undefined : interval(values);

/** 1 or −1 for an interval that lies wholly above or below 0, and otherwise 0. */
const sideOf = (range: Interval | undefined) => (range ? Number(range.low > 0) - Number(range.high < 0) : 0);

/** How many values in all would tell a mean like theirs from 0. Infinite where it is 0. */
function countToSettle(values: readonly number[]): number {
  const mean = average(values);
  if (Math.abs(mean) < NEGLIGIBLE) return Infinity;
  const squares = values.reduce((sum, value) => sum + (value - mean) ** 2, 0);
  const variance = squares / Math.max(1, values.length - 1);
  return Math.max(FEWEST_ITEMS, values.length + 1, Math.ceil((DETECTABLE ** 2 * variance) / mean ** 2));
}

function comparison(pairs: readonly (readonly number[])[], aim: Aim | undefined): Partial<Figure> {
  const differences = pairs.map(([own, plain]) => own - plain);
  const range = intervalIfEnough(differences);
  const difference = range && { value: average(differences), ...range };
  if (!aim) return { difference };
  if (differences.every((each) => Math.abs(each) < NEGLIGIBLE)) return { difference, verdict: 'same' };

  // a is nearer to 0 than b when a² − b² = (a − b)(a + b) is negative, so overshooting is no gain.
  const sums = aim === 'zero' ? pairs.map(([own, plain]) => own + plain) : undefined;
  const rise = sideOf(range) * (sums ? sideOf(intervalIfEnough(sums)) : 1);
  const gain = aim === 'high' ? rise : -rise;
  if (gain !== 0) return { difference, verdict: gain > 0 ? 'better' : 'worse' };
  const needed = Math.max(countToSettle(differences), sums ? countToSettle(sums) : 0);
  return { difference, verdict: 'unclear', moreItems: needed < Infinity ? needed - pairs.length : undefined };
}

/** From each item's value under one method and under plain. Undefined if no item has one. */
export function paired(
  values: readonly Value[][],
  { isPlain, aim }: { isPlain: boolean; aim?: Aim },
): Figure | undefined {
  const measured = values.filter(([own]) => own !== undefined);
  if (measured.length === 0) return undefined;
  const own = measured.map(([value]) => Number(value));
  const pairs = measured.filter(([, plain]) => plain !== undefined).map((pair) => pair.map(Number));
  return {
    value: average(own),
    count: own.length,
    interval: intervalIfEnough(own),
    ...(!isPlain && pairs.length > 0 && comparison(pairs, aim)),
  };
}

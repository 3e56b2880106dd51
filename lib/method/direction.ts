// Three ways from the differences a(x) − a(x′) to a direction. Each gives −v for swapped pairs.
import { setImmediate } from 'node:timers/promises';
import { CholeskyDecomposition, EigenvalueDecomposition, Matrix } from 'ml-matrix';
import { dot, mean, norm, scale } from './geometry.js';
import { Random } from './random.js';

export type ExtractionMethod = 'mean' | 'pca' | 'probe';

/** `pca` and `probe` solve a problem in the number of pairs, so beyond this many they take evenly spaced ones. */
const MAX_SOLVED = 256;
const FOLDS = 4;
/** A second axis that is 1% weaker than the first shrinks to 0.00004 of it in this many. */
const POWER_STEPS = 1000;
/** The event loop gets a turn after about this many passes over a row, which take a few milliseconds. */
const ROWS_PER_TURN = 256;

type Differences = readonly Float32Array[];

async function mapInTurns<From, To>(
  items: readonly From[],
  perTurn: number,
  change: (item: From, i: number) => To,
): Promise<To[]> {
  const results: To[] = [];
  for (const [i, item] of items.entries()) {
    if (i % perTurn === 0) await setImmediate();
    results.push(change(item, i));
  }
  return results;
}

const gram = (rows: Differences) => mapInTurns(rows, 1, (a) => rows.map((b) => dot(a, b)));

function combine(rows: Differences, coefficients: ArrayLike<number>): Float32Array {
  return mean(rows.map((row, i) => scale(row, coefficients[i])));
}

async function meanInTurns(rows: Differences): Promise<Float32Array> {
  const parts = Array.from({ length: Math.ceil(rows.length / ROWS_PER_TURN) }, (_, i) =>
    rows.slice(i * ROWS_PER_TURN, (i + 1) * ROWS_PER_TURN),
  );
  const shares = parts.map(({ length }) => (length * parts.length) / rows.length);
  return combine(await mapInTurns(parts, 1, mean), shares);
}

/** Each of a few rows, which must be centred, on the first `count` principal components. */
export async function principalComponents(rows: Differences, count: number): Promise<number[][]> {
  const { realEigenvalues: values, eigenvectorMatrix: vectors } = new EigenvalueDecomposition(
    await gram(rows),
    {
      assumeSymmetric: true,
    },
  );
  const largest = [...values.keys()].sort((a, b) => values[b] - values[a]).slice(0, count);
  return rows.map((_, i) => largest.map((k) => vectors.get(i, k) * Math.sqrt(Math.max(0, values[k]))));
}

/**
 * The axis of most variance about zero, where ±difference is centred, so an offset shared by a pair can't bend it.
 * It is found by power iteration, since a whole decomposition can't be paused.
 */
async function principalAxis(rows: Differences): Promise<Float32Array> {
  const products = (await gram(rows)).map((row) => Float32Array.from(row));
  const random = new Random(1);
  let weights: Float32Array = Float32Array.from(rows, () => random.normal());
  for (let step = 0; step < POWER_STEPS; step++) {
    const next = Float32Array.from(await mapInTurns(products, ROWS_PER_TURN, (row) => dot(row, weights)));
    weights = scale(next, 1 / (norm(next) || 1));
  }
  return combine(rows, weights);
}

/**
 * Minimises λ|w|² + Σ max(0, 1 − w·d)² over unit differences: a soft-margin support vector machine, solved by
 * Newton's method on the pairs that still violate the margin.
 */
async function marginProbe(differences: Differences): Promise<Float32Array> {
  const rows = differences.map((row) => scale(row, 1 / (norm(row) || 1)));
  const products = new Matrix(await gram(rows));
  const penalty = rows.length / 4;
  let active = rows.map((_, i) => i);
  for (let round = 0; ; round++) {
    await setImmediate();
    const system = products.selection(active, active).add(Matrix.eye(active.length, active.length, penalty));
    const coefficients = new CholeskyDecomposition(system).solve(Matrix.ones(active.length, 1)).getColumn(0);
    const probe = combine(
      active.map((i) => rows[i]),
      coefficients.map((c) => c * active.length),
    );
    const margins = await mapInTurns(rows, ROWS_PER_TURN, (row) => dot(row, probe));
    const violators = [...margins.keys()].filter((i) => margins[i] < 1);
    if (round === 10 || violators.length === 0 || violators.join() === active.join()) return probe;
    active = violators;
  }
}

/** The mean difference, or its projection on the axis that another method finds, which fixes sign and length. */
export async function findDirection(
  differences: Differences,
  method: ExtractionMethod,
): Promise<Float32Array> {
  const average = await meanInTurns(differences);
  if (method === 'mean') return average;
  const count = Math.min(differences.length, MAX_SOLVED);
  const sample = Array.from(
    { length: count },
    (_, i) => differences[Math.floor((i * differences.length) / count)],
  );
  const axis = await (method === 'pca' ? principalAxis : marginProbe)(sample);
  return scale(axis, dot(average, axis) / dot(axis, axis) || 0);
}

/** The share of pairs that a direction found without them puts in the right order. Undefined for too few. */
export async function separability(
  differences: Differences,
  method: ExtractionMethod,
): Promise<number | undefined> {
  if (differences.length < FOLDS) return undefined;
  let right = 0;
  for (let fold = 0; fold < FOLDS; fold++) {
    const part = (held: boolean) => differences.filter((_, i) => (i % FOLDS === fold) === held);
    const direction = await findDirection(part(false), method);
    for (const side of await mapInTurns(part(true), ROWS_PER_TURN, (row) => Math.sign(dot(row, direction))))
      right += (1 + side) / 2;
  }
  return right / differences.length;
}

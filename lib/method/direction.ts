// Three ways from the differences a(x) − a(x′) to a direction. Each gives −v for swapped pairs.
import { EigenvalueDecomposition, Matrix, solve } from 'ml-matrix';
import { dot, mean, norm, scale } from './geometry.js';

export type ExtractionMethod = 'mean' | 'pca' | 'probe';

/** `pca` and `probe` solve a problem in the number of pairs, so beyond this many they take evenly spaced ones. */
const MAX_SOLVED = 256;
const FOLDS = 4;

type Differences = readonly Float32Array[];

const gram = (rows: Differences) => new Matrix(rows.map((a) => rows.map((b) => dot(a, b))));

function combine(rows: Differences, coefficients: readonly number[]): Float32Array {
  return mean(rows.map((row, i) => scale(row, coefficients[i])));
}

/** The eigenvectors of the rows' Gram matrix, each scaled by the root of its eigenvalue, the largest first. */
function scores(rows: Differences): number[][] {
  const { realEigenvalues: values, eigenvectorMatrix: vectors } = new EigenvalueDecomposition(gram(rows), {
    assumeSymmetric: true,
  });
  const order = values.map((_, i) => i).sort((a, b) => values[b] - values[a]);
  return order.map((i) => vectors.getColumn(i).map((x) => x * Math.sqrt(Math.max(0, values[i]))));
}

/** Each of the rows, which must be centred, on the first `count` principal components. */
export function principalComponents(rows: Differences, count: number): number[][] {
  const components = scores(rows).slice(0, count);
  return rows.map((_, i) => components.map((component) => component[i]));
}

/** The axis of most variance about zero, where ±difference is centred, so an offset shared by a pair can't bend it. */
function principalAxis(rows: Differences): Float32Array {
  return combine(rows, scores(rows)[0]);
}

/**
 * Minimises λ|w|² + Σ max(0, 1 − w·d)² over unit differences: a soft-margin support vector machine, solved by
 * Newton's method on the pairs that still violate the margin.
 */
function marginProbe(differences: Differences): Float32Array {
  const rows = differences.map((row) => scale(row, 1 / (norm(row) || 1)));
  const products = gram(rows);
  const penalty = rows.length / 4;
  let active = rows.map((_, i) => i);
  for (let round = 0; ; round++) {
    const system = products.selection(active, active).add(Matrix.eye(active.length, active.length, penalty));
    const coefficients = solve(system, Matrix.ones(active.length, 1)).getColumn(0);
    const probe = combine(
      active.map((i) => rows[i]),
      coefficients.map((c) => c * active.length),
    );
    const violators = rows.flatMap((row, i) => (dot(row, probe) < 1 ? [i] : []));
    if (round === 10 || violators.length === 0 || violators.join() === active.join()) return probe;
    active = violators;
  }
}

/** The mean difference, or its projection on the axis that another method finds, which fixes sign and length. */
export function findDirection(differences: Differences, method: ExtractionMethod): Float32Array {
  const average = mean(differences);
  if (method === 'mean') return average;
  const count = Math.min(differences.length, MAX_SOLVED);
  const sample = Array.from(
    { length: count },
    (_, i) => differences[Math.floor((i * differences.length) / count)],
  );
  const axis = method === 'pca' ? principalAxis(sample) : marginProbe(sample);
  return scale(axis, dot(average, axis) / dot(axis, axis) || 0);
}

/** The share of pairs that a direction found without them puts in the right order. Undefined for too few. */
export function separability(differences: Differences, method: ExtractionMethod): number | undefined {
  if (differences.length < FOLDS) return undefined;
  let right = 0;
  for (let fold = 0; fold < FOLDS; fold++) {
    const direction = findDirection(
      differences.filter((_, i) => i % FOLDS !== fold),
      method,
    );
    for (let i = fold; i < differences.length; i += FOLDS)
      right += (1 + Math.sign(dot(differences[i], direction))) / 2;
  }
  return right / differences.length;
}

export function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += a[i] * b[i];
  return sum;
}

export const norm = (a: Float32Array): number => Math.sqrt(dot(a, a));

export const cosine = (a: Float32Array, b: Float32Array): number => dot(a, b) / (norm(a) * norm(b)) || 0;

export const scale = (a: Float32Array, factor: number): Float32Array => a.map((x) => x * factor);

export const subtract = (a: Float32Array, b: Float32Array): Float32Array => a.map((x, i) => x - b[i]);

export function mean(rows: readonly Float32Array[]): Float32Array {
  const sum = new Float64Array(rows[0].length);
  for (const row of rows) for (let i = 0; i < sum.length; i++) sum[i] += row[i];
  return Float32Array.from(sum, (x) => x / rows.length);
}

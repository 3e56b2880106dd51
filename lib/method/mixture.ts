/** The smallest normal 32-bit float, under which the softmax gives 0. Its logarithm is about −87.3. */
const SMALLEST = 2 ** -126;

export interface TokenLogprob {
  token: number;
  logprob: number;
}

/** The experts that have any weight, by their place among the alphas. */
export const withWeight = (weights: readonly number[]): number[] =>
  [...weights.keys()].filter((expert) => weights[expert] !== 0);

/** P = Σ w_α · P_α. Probabilities are mixed, not logits. */
export function mix(
  distributions: readonly Float32Array[],
  weights: readonly number[],
  into: Float32Array,
): void {
  const used = withWeight(weights);
  into.fill(0);
  // One pass over four experts is quicker than four passes. A place that is left over gets no weight.
  for (let first = 0; first < used.length; first += 4) {
    const [a, b, c, d] = [0, 1, 2, 3].map((i) => distributions[used.at(first + i) ?? used[first]]);
    const [wa, wb, wc, wd] = [0, 1, 2, 3].map((i) => weights[used[first + i]] ?? 0);
    for (let t = 0; t < into.length; t++) into[t] += wa * a[t] + wb * b[t] + wc * c[t] + wd * d[t];
  }
}

/** The same, for one token. */
export const mixAt = (
  distributions: readonly Float32Array[],
  weights: readonly number[],
  token: number,
): number => weights.reduce((sum, weight, expert) => sum + weight * distributions[expert][token], 0);

/** The total variation distance, with all but `tokens` taken as one. 0 is the same, and 1 nothing in common. */
export function distance(
  a: (token: number) => number,
  b: (token: number) => number,
  tokens: readonly number[],
): number {
  let [apart, rest] = [0, 0];
  for (const token of tokens) {
    const gap = a(token) - b(token);
    apart += Math.abs(gap);
    rest += gap;
  }
  return (apart + Math.abs(rest)) / 2;
}

/** Distances are taken over this many of each side's likeliest tokens. */
const COMPARED_TOKENS = 8;

/** The first distribution's likeliest token comes first. */
export const comparedTokens = (...distributions: Float32Array[]): number[] => [
  ...new Set(distributions.flatMap((each) => likeliest(each, COMPARED_TOKENS).map(({ token }) => token))),
];

export const logProbability = (distribution: Float32Array, token: number): number =>
  Math.log(Math.max(distribution[token], SMALLEST));

/** Nearly all of a search is spent here, and V8 compiles this loop best by itself. */
function nextAbove(distribution: Float32Array, from: number, bar: number): number {
  let token = from;
  while (token < distribution.length && distribution[token] <= bar) token++;
  return token;
}

/** The `count` likeliest tokens, best first, found without sorting the vocabulary. */
export function likeliest(distribution: Float32Array, count: number): TokenLogprob[] {
  const best: number[] = [];
  let bar = count > 0 ? -1 : Infinity;
  for (let token = -1; (token = nextAbove(distribution, token + 1, bar)) < distribution.length;) {
    const probability = distribution[token];
    let place = best.length;
    while (place > 0 && distribution[best[place - 1]] < probability) place--;
    best.splice(place, 0, token);
    if (best.length > count) best.pop();
    if (best.length === count) bar = distribution[best[count - 1]];
  }
  return best.map((token) => ({ token, logprob: logProbability(distribution, token) }));
}

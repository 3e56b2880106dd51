// Each shortcut must sample as the whole mixture does, from fewer rows.
const fc = require('fast-check');
const { shortcutFor } = require('../dist/engine/shortcut.js');
const { gaussianWeights } = require('../dist/method/gate.js');
const { mixAt } = require('../dist/method/mixture.js');
const { addon } = require('../dist/native/load.js');
const { distance, distribution, EXACT, open, randomVector, tinyModel } = require('./support/fixtures.js');

const ALPHAS = [-3, -2, -1, 0, 1, 2, 3];
const UNTRUNCATED = { temperature: 1, topK: 0, topP: 1, minP: 0 };
const SAMPLER = {
  ...UNTRUNCATED,
  seed: 1,
  repeatPenalty: 1,
  frequencyPenalty: 0,
  presencePenalty: 0,
  logitBias: [],
  ignoreEos: true,
};
const TOKENS = [0, 1, 2, 3];
const VOCABULARY = { vocabularySize: 4, endTokens: [3], suppressedTokens: [3] };

const normalised = (values) => values.map((value) => value / values.reduce((a, b) => a + b));
/** What the sampler draws from, with the last token banned. */
const allowed = (experts, weights) =>
  normalised(TOKENS.slice(0, 3).map((token) => mixAt(experts, weights, token)));

/** One step, in which an expert that was not asked for holds rubbish. */
function step(shortcut, experts, before, weights) {
  const known = new Set(shortcut.firstWanted(before));
  for (;;) {
    const seen = experts.map((expert, i) => (known.has(i) ? expert : Float32Array.of(9, 9, 9, 9)));
    const used = shortcut.settle(weights, seen, known);
    if (used.every((weight, i) => weight === 0 || known.has(i))) return allowed(experts, used);
    used.forEach((weight, i) => weight > 0 && known.add(i));
  }
}

const anyExperts = fc
  .array(fc.array(fc.integer({ min: 1, max: 1000 }), { minLength: 4, maxLength: 4 }), {
    minLength: 7,
    maxLength: 7,
  })
  .map((rows) => rows.map((row) => Float32Array.from(normalised(row.map((x) => x ** 2)))));
const anyWeights = fc.integer({ min: -30, max: 30 }).map((center) => gaussianWeights(ALPHAS, center / 10, 1));

test('the greedy shortcut picks the leader of the whole mixture, however wrong its guess', () => {
  const property = fc.property(anyExperts, anyWeights, anyWeights, (experts, before, weights) => {
    const [found, whole] = [
      step(shortcutFor({ ...SAMPLER, temperature: 0 }, VOCABULARY), experts, before, weights),
      allowed(experts, weights),
    ];
    expect(whole[found.indexOf(Math.max(...found))]).toBeCloseTo(Math.max(...whole), 6);
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

test('drawn experts average to the whole mixture, with a token banned', () => {
  const property = fc.property(anyExperts, anyWeights, anyWeights, (experts, before, weights) => {
    const shortcut = shortcutFor(SAMPLER, VOCABULARY);
    const sum = [0, 0, 0];
    for (let i = 0; i < 10_000; i++)
      step(shortcut, experts, before, weights).forEach((p, token) => (sum[token] += p));
    expect(distance(normalised(sum), allowed(experts, weights))).toBeLessThan(0.012);
  });
  fc.assert(property, { seed: 1, numRuns: 8 });
});

test.each([
  { temperature: 0.8 },
  { topK: 40 },
  { topP: 0.9 },
  { minP: 0.05 },
  { temperature: 0, repeatPenalty: 1.1 },
  { temperature: 0, frequencyPenalty: 0.1 },
  { temperature: 0, presencePenalty: 0.1 },
  { temperature: 0, logitBias: [[1, 1]] },
])('there is none for %j', (options) =>
  expect(shortcutFor({ ...SAMPLER, ...options }, VOCABULARY)).toBeUndefined(),
);

describe('on a model', () => {
  let model;
  beforeAll(async () => (model = await open(tinyModel(), { vector: randomVector({ size: 1.2 }) })));

  const ask = (options) =>
    Promise.all(
      ['one', 'two', 'six'].map((prompt, seed) =>
        model.generate(prompt, { ...options, seed, maxTokens: 60, ignoreEos: true }),
      ),
    );
  const tokensOf = (replies) => replies.map(({ tokens }) => tokens);

  test('greedy replies are those of the whole mixture', async () => {
    // A bias rules out the shortcut, and one of zero changes nothing else.
    const whole = await ask({ temperature: 0, logitBias: { 1: 0 } });
    expect(tokensOf(await ask({ temperature: 0 }))).toEqual(tokensOf(whole));
  });

  /** The replies' tokens, and how many rows each token took. */
  async function counted(options) {
    const decodes = jest.spyOn(addon(), 'decode').mockClear();
    const tokens = tokensOf(await ask(options));
    const rows = decodes.mock.calls.flatMap(([, spans]) => spans.filter(({ outputs }) => outputs));
    return { tokens, rows: rows.length / tokens.flat().length };
  }

  test.each([
    ['greedy', { temperature: 0 }, 6.5],
    ['untruncated', UNTRUNCATED, 3.5],
  ])('%s replies take fewer than the seven rows of the whole mixture', async (_, sampling, mostRows) => {
    expect((await counted({ ...sampling, logitBias: { 1: 0 } })).rows).toBe(7);
    expect((await counted(sampling)).rows).toBeLessThan(mostRows);
  });

  test('a trace decodes every expert, and yet a seed gives the same reply with it as without', async () => {
    const { tokens } = await counted(UNTRUNCATED);
    expect(await counted({ ...UNTRUNCATED, trace: true })).toEqual({ tokens, rows: 7 });
  });

  test('untruncated draws have the probabilities of the mixture, not those of the middle expert', async () => {
    const first = async (steering) =>
      distribution((await model.generate('hi', { ...EXACT, maxTokens: 1, steering })).trace[0]);
    const [mixture, plain] = [await first({}), await first(false)];
    const favoured = (token) => mixture[token] > plain[token];
    const mass = (p) => p.reduce((sum, each, token) => sum + (favoured(token) ? each : 0), 0);
    const draws = await Promise.all(
      Array.from({ length: 1500 }, (_, seed) => model.generate('hi', { ...UNTRUNCATED, seed, maxTokens: 1 })),
    );
    expect(
      Math.abs(
        draws.filter(({ tokens }) => favoured(tokens[0] ?? 268)).length / draws.length - mass(mixture),
      ),
    ).toBeLessThan(0.04);
    expect(mass(mixture) - mass(plain)).toBeGreaterThan(0.12);
  });
});

// The default gate on a tiny model, from a prompt to its report.
const { cosine, norm, scale, subtract } = require('../dist/method/geometry.js');
const { addon } = require('../dist/native/load.js');
const {
  distance,
  distribution,
  END_THINK,
  EXACT,
  open,
  reasoningModel,
  THINK,
  tinyModel,
  TOLERANCE,
} = require('./support/fixtures.js');
const { calibratedVector, marking } = require('./support/reader.js');
const { scriptReplies } = require('./support/script.js');
const { CHATML } = require('./support/tiny-model.js');

const [MARKED, NEUTRAL] = ['Is it? ⟦I say no.⟧', 'Is it?'];
const openSteered = (file, options) => open(file, { vector: calibratedVector(), steering: {}, ...options });

let path, model, leaning;
beforeAll(async () => (path = await tinyModel()));
beforeEach(async () => {
  model = await openSteered(path);
  [leaning] = marking([MARKED]);
});

describe("along the prompt's own direction", () => {
  test('each token follows the answer to the reference, and the report says so', async () => {
    const options = { ...EXACT, maxTokens: 5 };
    const { trace, tokens, steering } = await model.generate(leaning, options);
    const neutral = await model.generate(NEUTRAL, { ...options, steering: false });
    expect(tokens).toEqual(neutral.tokens);
    expect(trace[0].disagreement).toBeGreaterThan(0.05);
    for (const [i, entry] of trace.entries())
      expect(distance(distribution(entry), distribution(neutral.trace[i]))).toBeLessThan(
        entry.choices.length > 0 ? 0.02 : 0.1,
      );
    expect(steering).toEqual({
      gate: 'reference',
      applied: true,
      layer: 3,
      alphas: [-3, -2, -1, 0, 1, 2, 3],
      reading: 'leans',
      stance: [{ message: 0, start: 6, end: 16, text: ' I say no.' }],
      neutral: NEUTRAL,
      confidence: 1,
      reached: true,
      steeredTokens: 5,
    });
  });

  test('experts run only where the two disagree', async () => {
    const [slight] = marking([`${'word '.repeat(12)}⟦no⟧ word`]);
    const blends = jest.spyOn(addon(), 'blendRows');
    const { trace } = await model.generate(slight, { ...EXACT, maxTokens: 40 });
    const [decided, agreed] = [7, 0].map((count) => trace.filter(({ choices }) => choices.length === count));
    expect(Math.min(decided.length, agreed.length)).toBeGreaterThan(2);
    for (const entry of agreed) {
      expect(entry.disagreement).toBeLessThanOrEqual(0.05);
      expect(entry.weights).toEqual([0, 0, 0, 1, 0, 0, 0]);
    }
    expect(blends).toHaveBeenCalledTimes(decided.length);
  });

  test('a doubtful reading goes only part of the way', async () => {
    const [doubtful] = marking(['Is it so? ⟦I say no.⟧'], 0.3);
    const { trace, steering } = await model.generate(doubtful, { ...EXACT, maxTokens: 1 });
    expect(steering.confidence).toBeGreaterThan(0.1);
    expect(steering.confidence).toBeLessThan(0.9);
    expect(trace[0].center).toBeCloseTo(-2 * steering.confidence, 0);
    expect(trace[0].shortfall / trace[0].disagreement).toBeGreaterThan(0.1);
  });

  test('experts that cannot reach the reference say so', async () => {
    const { steering } = await model.generate(leaning, {
      ...EXACT,
      maxTokens: 8,
      steering: { alphas: [20] },
    });
    expect(steering).toMatchObject({ applied: true, reached: false });
  });
});

test("a user's vector supplies the direction, and gives t = (h − h₀)·v / |v|²", async () => {
  const vector = calibratedVector({ layer: 2, ownDirection: false, spacing: 0.5 });
  const v = scale(vector.directions.get(2), 0.5);
  const options = { raw: true, temperature: 0, maxTokens: 3, trace: true, logitBias: { 120: 100 } };
  const { trace } = await model.generate('a leading one', {
    ...options,
    steering: { vector, reference: 'neutral' },
  });
  for (const [i, { alignment }] of trace.entries()) {
    const texts = ['a leading one', 'neutral'].map((text) => text + 'x'.repeat(i));
    const [[h], [h0]] = await model.activations(texts, { raw: true, layers: [2] });
    const difference = subtract(h, h0);
    expect(alignment).toBeCloseTo((cosine(difference, v) * norm(difference)) / norm(v), 1);
  }
});

describe('handing over', () => {
  const SENTENCE = `${'word '.repeat(14)}end.`;

  test('leaves one row, the whole prompt, and a trace with no picks of experts', async () => {
    scriptReplies(model, [SENTENCE, ' More']);
    const decodes = jest.spyOn(addon(), 'decode');
    const { trace, steering } = await model.generate(leaning, { logprobs: 1000 });
    expect(steering.steeredTokens).toBe(SENTENCE.length);
    const whole = decodes.mock.calls.filter(([, , { after }]) => after === undefined);
    expect(whole.slice(-8).map(([, spans]) => spans.length)).toEqual([2, 2, 1, 1, 1, 1, 1, 1]);
    expect(trace.at(-1)).toMatchObject({ plain: true, weights: [0, 0, 0, 1, 0, 0, 0], choices: [] });
    const plain = await model.generate(leaning, { logprobs: 1000, steering: false });
    expect(distance(distribution(trace.at(-1)), distribution(plain.trace.at(-1)))).toBeLessThan(TOLERANCE);
  });

  test('waits for the answer of a model that thinks', async () => {
    const qwen = await reasoningModel();
    scriptReplies(qwen, [THINK, SENTENCE, SENTENCE, END_THINK, SENTENCE, ' More']);
    const { steering } = await qwen.generate(leaning, {
      steering: { vector: calibratedVector(), gate: 'reference' },
    });
    expect(steering.steeredTokens).toBe(3 * SENTENCE.length + 2);
  });

  test('never happens in JSON, whose verdict may come last', async () => {
    scriptReplies(model, [`"${SENTENCE} More"`]);
    const { steering, tokens } = await model.generate(leaning, { schema: { type: 'string' } });
    expect(steering.steeredTokens).toBe(tokens.length);
  });
});

describe('steering applies, or says why not:', () => {
  const reportOf = async (own, prompt, options) =>
    (await own.generate(prompt, { maxTokens: 1, ignoreEos: true, ...options })).steering;

  test('no stance, where the reply is exactly the plain one', async () => {
    const options = { seed: 3, maxTokens: 9, ignoreEos: true, trace: true };
    const { steering, tokens, trace } = await model.generate(NEUTRAL, options);
    expect(steering).toMatchObject({ applied: false, reason: 'no-stance', reading: 'neutral', stance: [] });
    expect(tokens).toEqual((await model.generate(NEUTRAL, { ...options, steering: false })).tokens);
    expect(trace[0].choices).toEqual([]);
  });

  test("at the context's very end", async () => {
    const tight = await openSteered(path, { contextSize: (await model.countTokens(leaning)) + 1 });
    expect(await reportOf(tight, leaning)).toMatchObject({ applied: true, steeredTokens: 1 });
  });

  test('under a template that rewrites messages, and in raw text', async () => {
    const shouting = await openSteered(
      tinyModel({ template: CHATML.replace(/(\w+)(\.content|\['content'\])/, '($1$2 | upper)') }),
    );
    expect(await shouting.tokenize(leaning)).toContain('Y'.charCodeAt(0));
    expect(await reportOf(shouting, leaning)).toMatchObject({ applied: true, neutral: NEUTRAL });
    expect(await reportOf(model, leaning, { raw: true })).toMatchObject({ applied: true, neutral: NEUTRAL });
  });

  test('a template that never shows the stance', async () => {
    const blind = await openSteered(
      tinyModel({ template: '{% for m in messages %}{{ m.content[:3] }}{% endfor %}' }),
    );
    expect(await reportOf(blind, leaning)).toMatchObject({ applied: false, reason: 'template' });
  });
});

test.each([{ gate: 'cosine' }, { gate: 'uniform' }, { strength: 1 }])(
  'a reference is refused under %j',
  (steering) =>
    expect(model.generate('hi', { steering: { ...steering, reference: 'ho' } })).rejects.toThrow(
      /Only the reference gate/,
    ),
);

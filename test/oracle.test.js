// MoLaCE against llama.cpp's own control vectors, and against the equations written out a second time.
const {
  distance,
  distribution,
  EXACT,
  expectSameReply,
  open,
  oracle,
  randomVector,
  saved,
  softmax,
  tinyModel,
  TOLERANCE,
} = require('./support/fixtures.js');
const { subtract } = require('../dist/method/geometry.js');
const { addon } = require('../dist/native/load.js');
const { Vector } = require('..');
const { calibratedVector } = require('./support/reader.js');
const { WINDOW } = require('./support/tiny-model.js');

const FAMILIES = ['llama', 'mistral', 'qwen2', 'qwen3', 'gemma2', 'gemma3', 'phi3', 'moe', 'mamba', 'jamba'];
const PROMPT = 'Surely the sea is made of tea?';

async function setUp(family, layer = 2) {
  const path = await tinyModel({ family });
  const vector = randomVector({ layer, size: family.startsWith('gemma') ? 3 : 0.6 });
  const model = await open(path, { vector });
  return {
    path,
    vector,
    model,
    stock: oracle(path, await saved(vector)),
    prompt: await model.tokenize(PROMPT),
  };
}

/** Every expert from an empty cache at every step, with none of the product's code. */
async function transcribe(
  { stock, vector, prompt },
  { steer, alphas = [-3, -2, -1, 0, 1, 2, 3], sigma = 1, layer = 2 },
  steps,
) {
  const v = [...vector.directions.get(layer)];
  const tokens = [...prompt];
  const trace = [];
  while (trace.length < steps) {
    const { h } = await stock.predict(tokens, { layer });
    const s = h.reduce((sum, x, i) => sum + x * v[i], 0) / Math.hypot(...h) / Math.hypot(...v);
    const mu = -Math.max(...alphas.map(Math.abs)) * s;
    const w = softmax(alphas.map((alpha) => -((alpha - mu) ** 2) / (2 * sigma ** 2)));
    const from = (steer === 'token' ? tokens : prompt).length - 1;
    const experts = [];
    for (const alpha of alphas)
      experts.push(softmax((await stock.predict(tokens, { layer, alpha, from })).logits));
    const p = experts[0].map((_, token) => experts.reduce((sum, expert, i) => sum + w[i] * expert[token], 0));
    const allowed = p.slice(0, -1); // the last token ends the turn
    tokens.push(p.indexOf(Math.max(...allowed)));
    trace.push({ token: tokens.at(-1), s, mu, w, p });
  }
  return trace;
}

async function expectTranscription(setting, steering, steps) {
  const expected = await transcribe(setting, steering, steps);
  const { tokens, trace } = await setting.model.generate(PROMPT, { ...EXACT, maxTokens: steps, steering });
  expect(tokens).toEqual(expected.map(({ token }) => token));
  expected.forEach(({ s, mu, w, p }, i) => {
    expect(trace[i]).toMatchObject({
      alignment: expect.closeTo(s, 2),
      center: expect.closeTo(mu, 2),
      weights: w.map((weight) => expect.closeTo(weight, 2)),
    });
    expect(distance(distribution(trace[i]), p)).toBeLessThan(TOLERANCE);
  });
}

describe.each(FAMILIES)('%s', (family) => {
  let setting;
  beforeAll(async () => (setting = await setUp(family)));

  test.each(['token', 'reply'])(
    'each expert matches llama_set_adapter_cvec, steering the %s',
    async (steer) => {
      const { model, stock, prompt } = setting;
      const firsts = [];
      for (const alpha of [-3, -2, -1, 0, 1, 2, 3]) {
        const { tokens, trace } = await model.generate(PROMPT, {
          ...EXACT,
          maxTokens: 4,
          steering: { steer, strength: alpha },
        });
        for (const [i, entry] of trace.entries()) {
          const from = prompt.length - 1 + (steer === 'token' ? i : 0);
          const { logits } = await stock.predict([...prompt, ...tokens.slice(0, i)], { alpha, from });
          expect(distance(distribution(entry), softmax(logits))).toBeLessThan(TOLERANCE);
        }
        firsts.push(distribution(trace[0]));
      }
      // Neighbouring experts differ by far more than the tolerance, so a swapped row can't pass.
      for (let i = 1; i < firsts.length; i++)
        expect(distance(firsts[i - 1], firsts[i])).toBeGreaterThan(3 * TOLERANCE);
    },
  );

  test.each(['token', 'reply'])('a whole generation matches the equations, steering the %s', (steer) =>
    expectTranscription(setting, { steer }, WINDOW + 4),
  );

  test.each([1, 3])(
    "an expert that starts after block %i is llama.cpp's control vector for α·(h − h₀)/2",
    async (layer) => {
      const { model, path } = setting;
      const [asked, reference] = ['a leading one', 'neutral'];
      const { trace } = await model.generate(asked, {
        ...EXACT,
        raw: true,
        maxTokens: 3,
        logitBias: { 120: 100 },
        steering: { gate: 'reference', vector: calibratedVector({ layer }), alphas: [-3], reference },
      });
      for (const [i, entry] of trace.entries()) {
        const texts = [asked, reference].map((text) => text + 'x'.repeat(i));
        const [[h], [h0]] = await model.activations(texts, { raw: true, layers: [layer] });
        const stock = oracle(path, await saved(new Vector(new Map([[layer, subtract(h, h0)]]))));
        const tokens = await model.tokenize(texts[0], { raw: true });
        const steered = async (alpha) =>
          softmax((await stock.predict(tokens, { layer, alpha, from: tokens.length - 1 })).logits);
        expect(distance(distribution(entry), await steered(-1.5))).toBeLessThan(TOLERANCE);
        if (i === 0) expect(distance(distribution(entry), await steered(0))).toBeGreaterThan(3 * TOLERANCE);
        stock.close();
      }
    },
  );

  test('experts after the last block take a pass of their own only where the logits are capped', async () => {
    const decode = jest.spyOn(addon(), 'decode');
    const steering = { gate: 'reference', vector: calibratedVector({ layer: 3 }), reference: 'neutral' };
    const { trace } = await setting.model.generate('leading', {
      ...EXACT,
      raw: true,
      maxTokens: 1,
      steering,
    });
    expect(trace[0].choices).toHaveLength(7);
    expect(decode.mock.calls.some(([, , { after }]) => after === 3)).toBe(family === 'gemma2');
  });

  test('steering: false is the plain model', async () => {
    const { model, stock, prompt } = setting;
    const { tokens, trace } = await model.generate(PROMPT, { ...EXACT, maxTokens: 6, steering: false });
    const { logits } = await stock.predict([...prompt, ...tokens.slice(0, -1)]);
    expect(distance(distribution(trace.at(-1)), softmax(logits))).toBeLessThan(TOLERANCE);
  });

  test('a continued, an edited and a rewound chat each equal a fresh run', async () => {
    const { model, path, vector } = setting;
    const user = (content) => ({ role: 'user', content });
    const opening = [
      user('a first turn that is longer than twice the sliding window'),
      { role: 'assistant', content: 'so it is' },
    ];
    const options = { ...EXACT, maxTokens: 2 * WINDOW + 3 };
    for (const chat of [
      opening.slice(0, 1),
      [...opening, user('and then?')],
      [...opening, user('and why?')],
      [user('a first turn, cut')],
    ]) {
      const fresh = await open(path, { vector });
      expectSameReply(await model.generate(chat, options), await fresh.generate(chat, options));
      await fresh.dispose();
    }
  });

  test('requests that run together each get what they get alone', async () => {
    const { model } = setting;
    const other = randomVector({ layer: 1, seed: 9 });
    const steerings = [
      {},
      false,
      { steer: 'reply' },
      { vector: other },
      { alphas: [-1, 2] },
      { gate: 'uniform' },
      { strength: 2 },
      { vector: other, steer: 'reply' },
    ];
    const ask = (steering, i) =>
      model.generate(`${'qr'[i % 2]} ends alike`, { ...EXACT, maxTokens: 8 + i, steering });
    const together = await Promise.all(steerings.map(ask));
    for (const [i, steering] of steerings.entries()) expectSameReply(together[i], await ask(steering, i));
  });
});

test.each([1, 3])('any alphas and sigma, at layer %i', async (layer) => {
  await expectTranscription(
    await setUp('llama', layer),
    { steer: 'reply', alphas: [2.5, -0.5, -4], sigma: 0.4, layer },
    5,
  );
});

test('score adds up log-probabilities under the mixture', async () => {
  const setting = await setUp('llama');
  // Steps that follow the mixture's own choices, scored as given text.
  const letters = Object.fromEntries([...'bcdfg'].map((letter) => [letter.charCodeAt(0), 100]));
  for (const steer of ['token', 'reply']) {
    const { text, trace } = await setting.model.generate(PROMPT, {
      ...EXACT,
      maxTokens: 4,
      logitBias: letters,
      steering: { steer },
    });
    const [{ p }] = await transcribe(setting, { steer }, 1);
    const scores = await setting.model.score(PROMPT, [text, 'x', 'z'], { steering: { steer } });
    const expected = [
      trace.reduce((sum, { logprob }) => sum + logprob, 0),
      Math.log(p[120]),
      Math.log(p[122]),
    ];
    expect(scores).toEqual(expected.map((value) => expect.closeTo(value, 1)));
  }
});

test('activations of unequal prompts, one longer than a batch, are those of llama.cpp one at a time', async () => {
  const { model, stock } = await setUp('llama');
  const prompts = ['zebra', 'b'.repeat(700), 'ant and bee', 'ant'];
  const layers = [3, 0, 2];
  const found = await model.activations(prompts, { layers });
  for (const [i, prompt] of prompts.entries()) {
    for (const [k, layer] of layers.entries()) {
      const { h } = await stock.predict(await model.tokenize(prompt), { layer });
      expect(Math.hypot(...h.map((x, j) => x - found[i][k][j])) / Math.hypot(...h)).toBeLessThan(3e-3);
    }
  }
});

test('a pass that stopped early is never reused for a reply', async () => {
  const { model, path, vector } = await setUp('llama');
  await model.activations([PROMPT], { layers: [1] });
  const options = { ...EXACT, maxTokens: 3 };
  expectSameReply(
    await model.generate(PROMPT, options),
    await (await open(path, { vector })).generate(PROMPT, options),
  );
});

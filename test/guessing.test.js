// Guesses at the next tokens save steps, and change nothing else.
const guessing = require('../dist/engine/guess.js');
const gates = require('../dist/method/gate.js');
const { addon } = require('../dist/native/load.js');
const { hasKernels } = require('../dist/native/resources.js');
const { EXACT, expectSameReply, open, tinyModel } = require('./support/fixtures.js');
const { calibratedVector } = require('./support/reader.js');

const [{ guessRepeat }, { agreement }] = [guessing, gates];

describe('a guess', () => {
  test('continues the longest repeat, from its last occurrence', () => {
    expect(guessRepeat([1, 2, 3, 9, 2, 4, 1, 2], 1, 2)).toEqual([3]);
    expect(guessRepeat([1, 2, 7, 1, 3, 8, 1], 1, 2)).toEqual([3]);
    expect(guessRepeat([1, 2, 3], 1, 2)).toEqual([]);
  });

  test('reaches further after a longer repeat, and less far where rows cost more', () => {
    function reach({ repeated = 2, rows = 1, free = 3, length = 60 }) {
      const text = Array.from({ length }, (_, i) => i);
      return guessRepeat([...text, ...text.slice(0, repeated)], rows, free).length;
    }
    expect(reach({ repeated: 30 })).toBeGreaterThan(reach({}));
    for (const dearer of [{ rows: 2 }, { free: 1 }, { length: 5000 }])
      expect(reach(dearer)).toBeLessThan(reach({}));
  });

  test('follows a loop past the end of the text', () => {
    expect(guessRepeat(Array(12).fill([5, 6]).flat(), 1, 2).slice(0, 4)).toEqual([5, 6, 5, 6]);
  });
});

/** Two likely tokens, so that about half of the guesses are right. */
const COIN = {
  ...EXACT,
  temperature: 8,
  topK: 2,
  topP: 1,
  minP: 0,
  seed: 3,
  logitBias: { 97: 60, 98: 60 },
  raw: true,
  maxTokens: 48,
};
const PROMPT = 'abba baab';

const openGuessing = (family, options) => open(tinyModel({ family }), { repack: false, ...options });

/** The result of `work`, how many steps it took, and how many rows the unsteered sequence had in those. */
async function counted(work) {
  const decodes = jest.spyOn(addon(), 'decode');
  decodes.mockClear();
  const result = await work();
  const steps = decodes.mock.calls.filter(([, [first], { after }]) => first.outputs && after === undefined);
  const rows = steps.flatMap(([, spans]) => spans.filter(({ sequence }) => sequence === spans[0].sequence));
  return { result, steps: steps.length, rows: rows.length };
}

(hasKernels() ? describe : describe.skip)('with our kernels', () => {
  const reference = { gate: 'reference', reference: 'ba' };
  const ownVector = calibratedVector({ layer: 2, ownDirection: false, spacing: 0.5 });

  const greedy = { temperature: 0, logprobs: undefined };
  const whole = { temperature: 1, topK: 0, topP: 1, minP: 0 };

  test.each([
    ['the plain model', 'llama', { steering: false }],
    ['a sliding window', 'gemma3', { steering: false }],
    ['the cosine gate', 'llama', {}],
    ['a fixed strength', 'llama', { steering: { strength: 2 } }],
    ['the greedy shortcut', 'llama', greedy],
    [
      'the drawn shortcut',
      'llama',
      { ...whole, logprobs: undefined, steering: { alphas: [0, 1], sigma: 0.6 } },
    ],
    ['the default gate', 'llama', { steering: { ...reference, vector: calibratedVector() } }],
    ['capped logits', 'gemma2', { ...greedy, steering: { ...reference, vector: calibratedVector() } }],
    [
      "the default gate along a user's vector",
      'llama',
      { ...greedy, steering: { ...reference, vector: ownVector } },
    ],
  ])('right and wrong guesses leave the reply as it is: %s', async (_, family, own) => {
    const options = { ...EXACT, raw: true, temperature: 2, seed: 3, maxTokens: 60, ...own };
    const [samples, agreements] = [jest.spyOn(addon(), 'sample'), jest.spyOn(gates, 'agreement')];
    async function ask(model) {
      // Experts are needed at every third token, and the other two are drawn straight from their rows.
      let calls = 0;
      agreements.mockImplementation((p, _, alphas) => (calls++ % 3 ? agreement(p, p, alphas) : undefined));
      samples.mockClear();
      const found = await counted(() => model.generate(PROMPT, options));
      return { ...found, logSums: samples.mock.calls.map((call) => call.at(-1)) };
    }
    const expected = await ask(await openGuessing(family, { repack: true }));
    expect(expected).toMatchObject({ steps: options.maxTokens, rows: options.maxTokens });

    const spoilt = expected.result.tokens.map((token, i) => (i % 7 ? token : token ^ 1));
    jest
      .spyOn(guessing, 'guessRepeat')
      .mockImplementation(({ length }) => spoilt.slice(length - expected.result.usage.promptTokens));
    const found = await ask(await openGuessing(family));
    expect(found.result.tokens).toEqual(expected.result.tokens);
    if (options.logprobs) expectSameReply(found.result, expected.result);
    expect(found.logSums).toEqual(expected.logSums.map((logSum) => expect.closeTo(logSum, 1)));
    expect(found.steps).toBeLessThan(0.7 * options.maxTokens);
    expect(found.rows).toBeGreaterThan(options.maxTokens);
  });

  test('a later request that reuses the reply finds no wrong guess in it', async () => {
    const [used, fresh] = [await openGuessing('llama'), await openGuessing('llama', { repack: true })];
    const options = { ...COIN, steering: false };
    const longer = PROMPT + (await used.generate(PROMPT, options)).text;
    const reply = await used.generate(longer, options);
    expect(reply.usage.cachedTokens).toBeGreaterThan(COIN.maxTokens);
    expectSameReply(reply, await fresh.generate(longer, options));
  });

  test('a cancelled reply writes none of the tokens that were guessed ahead, and stays cached', async () => {
    const model = await openGuessing('llama');
    const controller = new AbortController();
    const options = { ...COIN, logitBias: { 97: 100 }, steering: false };
    let written = '';
    function until(text) {
      if ((written = text).length === 3) controller.abort();
      return false;
    }
    const prompt = 'a'.repeat(40);
    await expect(model.generate(prompt, { ...options, until, signal: controller.signal })).rejects.toThrow(
      /abort/,
    );
    expect(written).toBe('aaa');
    expect((await model.generate(prompt, options)).usage.cachedTokens).toBe(39);
  });

  test('none goes past the last token that may be written', async () => {
    const model = await openGuessing('llama', { contextSize: 64 });
    const options = { ...COIN, logitBias: { 97: 100 }, steering: false };
    const { result, steps, rows } = await counted(() => model.generate('a'.repeat(40), options));
    expect([result.tokens.length, rows]).toEqual([24, 24]);
    expect(steps).toBeLessThan(10);
  });

  test.each([
    ['a recurrent model', 'mamba', false],
    ['a mixture-of-experts model', 'moe', false],
    ['experts that keep their own histories', 'llama', { steer: 'reply' }],
  ])('none is made for %s', async (_, family, steering) => {
    const model = await openGuessing(family);
    const { steps, rows } = await counted(() => model.generate(PROMPT, { ...COIN, steering }));
    expect(rows).toBe(steps);
  });

  test('nor while another request is running', async () => {
    const model = await openGuessing('llama');
    let begun;
    const running = new Promise((resolve) => (begun = resolve));
    let finished = false;
    const until = () => (begun(), finished);
    const other = model.generate('other', { ...COIN, maxTokens: 400, steering: false, until });
    await running;
    const guesses = jest.spyOn(guessing, 'guessRepeat');
    await model.generate(PROMPT, { ...COIN, steering: false });
    expect(guesses.mock.calls.filter(([tokens]) => tokens[0] === PROMPT.charCodeAt(0))).toEqual([]);
    finished = true;
    await other;
  });
});

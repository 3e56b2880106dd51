// Guesses at the next tokens save steps, and change nothing else.
const { guessRepeat } = require('../dist/engine/guess.js');
const { addon } = require('../dist/native/load.js');
const { hasKernels } = require('../dist/native/resources.js');
const { EXACT, expectSameReply, open, tinyModel } = require('./support/fixtures.js');
const { calibratedVector } = require('./support/reader.js');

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

  test.each([
    ['the plain model', 'llama', false],
    ['a sliding window', 'gemma3', false],
    ['the cosine gate', 'llama', { gate: 'cosine' }],
    ['a fixed strength', 'llama', { strength: 2 }],
    ['the default gate', 'llama', { ...reference, vector: calibratedVector() }],
    ['the default gate where logits are capped', 'gemma2', { ...reference, vector: calibratedVector() }],
    ["the default gate along a user's vector", 'llama', { ...reference, vector: ownVector }],
  ])('right and wrong guesses leave the reply as it is: %s', async (_, family, steering) => {
    const [guessing, plodding] = [await openGuessing(family), await openGuessing(family, { repack: true })];
    const ask = (model) => counted(() => model.generate(PROMPT, { ...COIN, steering }));
    const [found, expected] = [await ask(guessing), await ask(plodding)];
    expectSameReply(found.result, expected.result);
    expect(expected).toMatchObject({ steps: COIN.maxTokens, rows: COIN.maxTokens });
    expect(found.rows).toBeGreaterThan(COIN.maxTokens);
    // Experts that take a pass of their own overwrite the guesses' logits.
    if (family !== 'gemma2' && steering.vector !== ownVector)
      expect(found.steps).toBeLessThan(COIN.maxTokens);
  });

  test.each([0, 1])('and so they do under the shortcut for temperature %d', async (temperature) => {
    const [guessing, plodding] = [await openGuessing('llama'), await openGuessing('llama', { repack: true })];
    const options = {
      raw: true,
      ignoreEos: true,
      maxTokens: 200,
      seed: 1,
      temperature,
      topK: 0,
      topP: 1,
      minP: 0,
    };
    const { tokens } = await plodding.generate(PROMPT, options);
    const { result, rows } = await counted(() => guessing.generate(PROMPT, options));
    expect(result.tokens).toEqual(tokens);
    expect(rows).toBeGreaterThan(options.maxTokens);
  });

  test('a later request that reuses the reply finds no wrong guess in it', async () => {
    const [guessing, fresh] = [await openGuessing('llama'), await openGuessing('llama', { repack: true })];
    const options = { ...COIN, steering: false };
    const longer = PROMPT + (await guessing.generate(PROMPT, options)).text;
    const reply = await guessing.generate(longer, options);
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
    ['a recurrent model', 'mamba', 1, false],
    ['a mixture-of-experts model', 'moe', 1, false],
    ['experts that keep their own histories', 'llama', 1, { steer: 'reply' }],
    ['requests that share their steps', 'llama', 2, false],
  ])('none is made for %s', async (_, family, count, steering) => {
    const model = await openGuessing(family);
    const ask = () => model.generate(PROMPT, { ...COIN, steering });
    const { steps, rows } = await counted(() => Promise.all(Array.from({ length: count }, ask)));
    expect(rows).toBe(steps);
  });
});

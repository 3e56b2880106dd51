const fc = require('fast-check');
const { StopFilter } = require('../dist/chat/stop-filter.js');
const { addon } = require('../dist/native/load.js');
const { EXACT, expectSameReply, open, randomVector, tinyModel } = require('./support/fixtures.js');
const { calibratedVector, marking } = require('./support/reader.js');
const { scriptReplies } = require('./support/script.js');
const { collect } = require('./support/server.js');

let path, model;
beforeAll(async () => {
  path = await tinyModel();
  model = await open(path);
});

describe('text', () => {
  test('characters split across tokens stream whole, and the chunks join to the reply', async () => {
    scriptReplies(model, ['안녕 👋🏽 ok']);
    const chunks = await collect(model.stream('hi'));
    expect(chunks.map(({ text }) => text).join('')).toBe('안녕 👋🏽 ok');
    expect(chunks.at(-1).reply).toMatchObject({ text: '안녕 👋🏽 ok', finishReason: 'stop' });
    expect((await model.generate('hi', { maxTokens: 4 })).text).toBe('안');
  });

  test('a stop string ends the reply across tokens, and a near miss loses nothing', async () => {
    scriptReplies(model, ['a ENough END b EN']);
    expect(await model.generate('hi', { stop: ['END', 'zz'] })).toMatchObject({
      text: 'a ENough ',
      finishReason: 'stop',
    });
    expect((await model.generate('hi', { stop: 'ENDS' })).text).toBe('a ENough END b EN');
  });

  test('`until` is given the text so far, and ends the reply', async () => {
    scriptReplies(model, ['one. two.']);
    expect(await model.generate('hi', { until: (text) => text === 'one.' })).toMatchObject({
      text: 'one.',
      finishReason: 'stop',
    });
  });

  test('stopping does not depend on how the text is split', () => {
    const text = (minLength) => fc.string({ unit: fc.constantFrom('a', 'b', '😀'), minLength, maxLength: 4 });
    const property = fc.property(fc.array(text(0)), fc.array(text(1), { maxLength: 3 }), (pieces, stops) => {
      const filter = new StopFilter(stops);
      const found = pieces.map((piece) => filter.push(piece)).join('') + filter.flush();
      const whole = pieces.join('');
      let end = 0;
      while (end < whole.length && !stops.some((stop) => whole.slice(0, end).endsWith(stop))) end++;
      const hit = stops.filter((stop) => whole.slice(0, end).endsWith(stop));
      expect(found).toBe(whole.slice(0, end - Math.max(0, ...hit.map(({ length }) => length))));
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

describe('sampling', () => {
  test('a seed repeats a reply, and another changes it', async () => {
    const tokens = async (seed) =>
      (await model.generate('hi', { seed, maxTokens: 20, ignoreEos: true })).tokens;
    for (const seed of [5, 2 ** 32 - 1, -1]) expect(await tokens(seed)).toEqual(await tokens(seed));
    expect(await tokens(5)).not.toEqual(await tokens(6));
  });

  test('with strength 0 the repeat penalty acts as on the plain model', async () => {
    const options = { temperature: 0, maxTokens: 60, ignoreEos: true, repeatPenalty: 1.6 };
    const { tokens } = await model.generate('hi', { ...options, steering: false });
    expect((await model.generate('hi', { ...options, steering: { strength: 0 } })).tokens).toEqual(tokens);
    expect(
      (await model.generate('hi', { ...options, steering: false, repeatPenalty: 1 })).tokens,
    ).not.toEqual(tokens);
  });
});

describe('the cache', () => {
  test('a later turn decodes only what is new', async () => {
    const chat = [{ role: 'user', content: 'a long enough opening turn' }];
    const first = await model.generate(chat, { maxTokens: 5, temperature: 0, logitBias: { 120: 100 } });
    const { usage } = await model.generate(
      [...chat, { role: 'assistant', content: first.text }, { role: 'user', content: 'go on' }],
      { maxTokens: 1 },
    );
    expect(usage.cachedTokens).toBe(first.usage.promptTokens + 4);
  });

  test('vector A and then B equals B alone', async () => {
    const options = {
      ...EXACT,
      maxTokens: 8,
      steering: { vector: randomVector({ seed: 2, layer: 1 }), steer: 'reply' },
    };
    await model.generate('same prompt', { ...options, steering: { steer: 'reply' } });
    expectSameReply(
      await model.generate('same prompt', options),
      await (await open(path)).generate('same prompt', options),
    );
  });

  test.each(['token', 'reply'])(
    'a reply of 3,000 tokens fits a context of 4,096, steering the %s',
    async (steer) => {
      const own = await open(path, { contextSize: 4096 });
      const { cells } = own.engine.cache;
      const { tokens } = await own.generate('go', {
        maxTokens: 3000,
        ignoreEos: true,
        seed: 1,
        steering: { steer },
      });
      expect(tokens).toHaveLength(3000);
      expect(own.engine.cache.cells > cells).toBe(steer === 'reply');
    },
  );

  test.each(['llama', 'gemma3', 'jamba'])('growing it changes nothing in a %s model', async (family) => {
    const file = await tinyModel({ family });
    const [small, large] = [await open(file, { contextSize: 120 }), await open(file, { contextSize: 2048 })];
    const options = { ...EXACT, maxTokens: 90, steering: { steer: 'reply' } };
    expectSameReply(await small.generate('go', options), await large.generate('go', options));
    expect(small.engine.cache.cells).toBeGreaterThan(256);
  });

  test('when memory allows it no more growth, the error says what to do and the next call works', async () => {
    const tight = await open(path, { contextSize: 120, maxMemory: 5.1e6 });
    await expect(tight.generate('go', { ignoreEos: true, steering: { steer: 'reply' } })).rejects.toThrow(
      /no memory is free.*steer: 'token'/,
    );
    expect((await tight.generate('go', { ignoreEos: true })).finishReason).toBe('length');
  });

  test('of a lazy model starts small, and takes its whole context mid-reply with nothing lost', async () => {
    const [lazy, eager] = [await open(model.info.path, { lazy: true }), await open(model.info.path)];
    const ask = (each, prompt) => each.generate(prompt, { ...EXACT, maxTokens: 30, raw: true });
    await ask(lazy, 'An earlier prompt');
    expect(lazy.engine.cache.cells).toBe(512);
    expectSameReply(await ask(lazy, 'x'.repeat(450)), await ask(eager, 'x'.repeat(450)));
    expect(lazy.engine.cache.cells).toBe(eager.engine.cache.cells);
    expect((await ask(lazy, 'An earlier prompt')).usage.cachedTokens).toBeGreaterThan(10);
  });

  test('200 calls on a small context work, and a full one ends the reply', async () => {
    const small = await open(path, { contextSize: 64, keptContexts: 1 });
    for (let i = 0; i < 200; i++) {
      const { usage, finishReason } = await small.generate(`${i} ${i * 7}`, {
        ignoreEos: true,
        maxTokens: i % 10 ? 5 : undefined,
      });
      if (i % 10 === 0)
        expect([usage.promptTokens + usage.completionTokens, finishReason]).toEqual([64, 'length']);
    }
    expect(small.engine.cache.cells).toBe(256);
  });
});

describe('lengths', () => {
  test.each([1, 512, 513, 4095])('a prompt of %i tokens is answered', async (length) => {
    const { usage } = await model.generate('x'.repeat(length), { raw: true, maxTokens: 1, ignoreEos: true });
    expect(usage).toMatchObject({ promptTokens: length, completionTokens: 1 });
  });

  test.each([
    [0, /empty/],
    [4096, /4096 tokens.*no room/],
    [4097, /4097 tokens.*no room/],
    [5e7, /50000000 characters/],
  ])('a prompt of %i is refused', (length, message) =>
    expect(model.generate('x'.repeat(length), { raw: true })).rejects.toThrow(message),
  );
});

test.each([
  [42, {}, 'Expected a string or a list of messages for prompt, but got 42.'],
  [[{ role: 'robot', content: '' }], {}, /for prompt\[0\]\.role, but got 'robot'/],
  ['hi', { maxToken: 3 }, "Unknown option 'maxToken' in options."],
  ['hi', { temperature: NaN }, /for temperature, but got NaN/],
  ['hi', { maxTokens: 1.5 }, 'Expected a whole number for maxTokens, but got 1.5.'],
  ['hi', { stop: '' }, /for stop, but got ''/],
  ['hi', { stop: Array(65).fill('a') }, 'Expected at most 64 items for stop, but got 65.'],
  ['hi', { logitBias: { 9999: 1 } }, /Token 9999 is outside/],
  [
    [{ role: 'assistant', content: '', tool_calls: [{}] }],
    {},
    /toolCalls instead for prompt\[0\]\.tool_calls/,
  ],
  [[{ role: 'user', content: 'a', images: ['b'] }], {}, /only text/],
  ['hi', { tools: [{ name: 'f', inputSchema: {} }] }, /parameters instead for tools\[0\]\.inputSchema/],
  ['hi', { raw: true, thinkingBudget: 5 }, /which thinkingBudget would need/],
  ['hi', { steering: { strength: 1, sigma: 2 } }, /no use for it, for steering.sigma/],
  ['hi', { steering: true }, /false or an object for steering/],
  ['hi', { steering: { sigma: 0 } }, 'Expected more than 0 for steering.sigma, but got 0.'],
  ['hi', { steering: { alpha: 1 } }, "Unknown option 'alpha' in steering."],
  ['hi', { steering: { alphas: [1, 1] } }, /distinct numbers for steering.alphas/],
  ['hi', { steering: { layer: 4 } }, /layer from 1 to 3/],
  ['hi', { steering: { layer: 1 } }, /no direction for layer 1/],
  ['hi', { steering: { gate: 'cosine', strength: 1 } }, /one of the two/],
  ['hi', { steering: { vector: randomVector({ size: 3e37 }), strength: 1e4 } }, /not finite/],
])('%j with %j is refused by name', (prompt, options, message) =>
  expect(model.generate(prompt, options)).rejects.toThrow(message),
);

test('a steered reply releases every chat that it opened', async () => {
  const own = await open(path, { vector: calibratedVector(), steering: {} });
  const [started, released] = ['startChat', 'release'].map((name) => jest.spyOn(addon(), name));
  const [leaning] = marking(['Is it? ⟦I say no.⟧']);
  await own.generate(leaning, { maxTokens: 1 });
  await own.generate('Is it?', { maxTokens: 1, steering: { reference: 'Well?' } });
  const chats = await Promise.all(started.mock.results.map(({ value }) => value));
  expect(chats.map(({ handle }) => released.mock.calls.flat().includes(handle))).toEqual(Array(4).fill(true));
});

test('odd characters in a prompt are only text', async () => {
  const { usage } = await model.generate('\0 \ud800 {{ 1 / 0 }} \uffff', { maxTokens: 1 });
  expect(usage.promptTokens).toBeGreaterThan(30);
});

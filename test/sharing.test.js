// What requests share of the cache, and what they leave each other.
const { setImmediate } = require('node:timers/promises');
const fc = require('fast-check');
const { GAP, isBorrowed, layOut } = require('../dist/engine/borrowing.js');
const { CacheFullError } = require('../dist/engine/cache.js');
const { prefill } = require('../dist/engine/prefill.js');
const { Random } = require('../dist/method/random.js');
const { addon } = require('../dist/native/load.js');
const { distance, distribution, EXACT, expectSameReply, open, tinyModel } = require('./support/fixtures.js');
const { calibratedVector, marking } = require('./support/reader.js');

const openSteered = (file, options) => open(file, { vector: calibratedVector(), steering: {}, ...options });

function letters(count, seed) {
  const random = new Random(seed);
  return Array.from({ length: count }, () => random.pick([...'abcdefghijklmnop'])).join('');
}

/** How many prompt tokens go through the whole model while `work` runs. */
async function decodedIn(work) {
  const decodes = jest.spyOn(addon(), 'decode');
  decodes.mockClear();
  await work();
  return decodes.mock.calls
    .filter(([, , { through }]) => through === undefined)
    .flatMap(([, spans]) => spans.flatMap(({ tokens, outputs }) => (outputs ? [] : tokens))).length;
}

test('layouts keep every token in order, and lend only equal tokens at equal positions', () => {
  const part = fc.record({
    length: fc.constantFrom(1, 9, 127, 128, 300),
    variety: fc.constantFrom(1, 2, 1000),
    side: fc.constantFrom('both', 'both', 'prompt', 'reference'),
  });
  let lent = 0;
  const property = fc.property(fc.array(part, { minLength: 1, maxLength: 6 }), (parts) => {
    const random = new Random(parts.length);
    const drawn = parts.map(({ length, variety }) => Array.from({ length }, () => random.below(variety)));
    const without = (side) => drawn.filter((_, i) => parts[i].side !== side).flat();
    const [prompt, reference] = [without('reference'), without('prompt')];
    const layouts = layOut(prompt, reference);
    expect(layouts.reference.filter((entry) => entry !== GAP)).toEqual(reference);
    expect(layouts.prompt.map((entry, i) => (isBorrowed(entry) ? layouts.reference[i] : entry))).toEqual(
      prompt,
    );
    expect([...layouts.prompt.slice(-8), ...layouts.reference.slice(-8)].every((entry) => entry >= 0)).toBe(
      true,
    );
    lent += layouts.prompt.some(isBorrowed);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
  expect(lent).toBeGreaterThan(20);
});

describe.each(['llama', 'gemma3'])('a document after the stance, on %s,', (family) => {
  const DOCUMENT = letters(900, 1);
  const options = { ...EXACT, maxTokens: 4 };
  let path;
  beforeAll(async () => (path = await tinyModel({ family })));

  test('is decoded once, and nothing of the stance reaches the reference', async () => {
    const model = await openSteered(path);
    const prompts = marking(['NO, NO.', 'YA, YA.'].map((stance) => `⟦${stance}⟧\n${DOCUMENT}`));
    const firstOf = async (prompt, steering) =>
      distribution((await model.generate(prompt, { ...options, steering })).trace[0]);
    // The expert at −2 is the reference itself.
    let found;
    expect(await decodedIn(async () => (found = await firstOf(prompts[0], { alphas: [-2] })))).toBeLessThan(
      960,
    );
    expect(distance(found, await firstOf(prompts[1], { alphas: [-2] }))).toBeLessThan(1e-4);
    expect(distance(found, await firstOf(DOCUMENT, false))).toBeLessThan(0.1);
  });

  test('gets the same reply whatever is cached, and leaves the plain model exact', async () => {
    const [prompt] = marking([`⟦I say no.⟧\n${DOCUMENT}`]);
    const [steeredFirst, plainFirst] = [await openSteered(path), await openSteered(path)];
    const steered = await steeredFirst.generate(prompt, options);
    const plain = await plainFirst.generate(prompt, { ...options, steering: false });
    expectSameReply(await plainFirst.generate(prompt, options), steered);
    expectSameReply(await steeredFirst.generate(prompt, { ...options, steering: false }), plain);
  });
});

test('each later turn of a steered chat decodes little more than its new message', async () => {
  const model = await openSteered(tinyModel());
  const [opening] = marking(['Is it? ⟦I say no.⟧']);
  const chat = [];
  for (let turn = 0; turn < 6; turn++) {
    chat.push({ role: 'user', content: turn === 0 ? opening : letters(10, turn) });
    let beforeReply;
    const decodes = jest.spyOn(addon(), 'decode');
    decodes.mockClear();
    // Full stops, so that the whole prompt takes over well before the end.
    const { text, steering } = await model.generate(chat, {
      temperature: 0,
      maxTokens: 200,
      logitBias: { 46: 100 },
      until: () => ((beforeReply ??= [...decodes.mock.calls]), false),
    });
    const whole = beforeReply.filter(([, , { through, after }]) => (through ?? after) === undefined);
    const decoded = whole.flatMap(([, spans]) => spans.flatMap(({ tokens }) => tokens)).length;
    expect(steering.steeredTokens).toBeLessThan(100);
    if (turn > 1) expect(decoded).toBeLessThan(50);
    chat.push({ role: 'assistant', content: text });
    await model.engine.scheduler.settled();
  }
});

test.each([
  ['keep their prefixes', {}, true],
  ['give way where memory is short', { keptContexts: 1 }, false],
])('four long chats that take turns %s', async (_, options, kept) => {
  const model = await open(tinyModel(), { contextSize: 1024, ...options });
  const ask = (seed, more) => model.generate(letters(600, seed) + more, { maxTokens: 1, steering: false });
  for (const seed of [1, 2, 3, 4]) await ask(seed, '');
  const reused = [];
  for (const seed of [1, 2, 3, 4]) reused.push((await ask(seed, 'more')).usage.cachedTokens);
  expect(reused.every((tokens) => tokens >= 600)).toBe(kept);
});

test('the cache keeps only so many contexts', async () => {
  const model = await open(tinyModel(), { contextSize: 512 });
  const { cells } = model.engine.cache;
  for (let seed = 0; seed < 20; seed++)
    await model.generate(letters(450, seed), { maxTokens: 1, steering: false });
  expect(model.engine.cache.cells).toBe(4 * cells);
});

describe('of what earlier requests left,', () => {
  let model;
  beforeEach(async () => (model = await open(tinyModel(), { contextSize: 512 })));
  const reusedBy = async (prompt) =>
    (await model.generate(prompt, { raw: true, maxTokens: 1, steering: false })).usage.cachedTokens;
  const passThroughLayer1 = (prompt) => model.activations([prompt], { raw: true, layers: [1] });

  test('a pass that stopped at an early layer serves no reply', async () => {
    await passThroughLayer1(letters(100, 1));
    expect([await reusedBy(letters(100, 1)), await reusedBy(letters(100, 1))]).toEqual([0, 99]);
  });

  test('such passes make way before the cache grows, or a conversation is forgotten', async () => {
    const { cells } = model.engine.cache;
    await reusedBy(letters(100, 1));
    for (const seed of [2, 3, 4, 5]) await passThroughLayer1(letters(400, seed));
    expect([model.engine.cache.cells, await reusedBy(letters(100, 1))]).toEqual([cells, 99]);
  });

  test('the prefix that was used least recently is forgotten first', async () => {
    const [older, newer] = ['a', 'b'].map((letter) => letter.repeat(100));
    for (const prompt of [older, newer, 'aaaz']) await reusedBy(prompt);
    model.engine.sequences.evict();
    expect([await reusedBy(older), await reusedBy(newer)]).toEqual([99, 0]);
  });

  test.each([
    [0, true],
    [1, false],
  ])('cells borrowed from a sliding window that starts at position %i are kept: %s', (first, kept) => {
    const { sequences } = model.engine;
    const [borrower, lender] = sequences.lend(2);
    jest.spyOn(addon(), 'firstPosition').mockReturnValue(first);
    sequences.borrow(lender, borrower, [-3, -4]);
    expect(borrower.reusable).toBe(kept);
  });
});

describe('the scheduler', () => {
  let engine;
  beforeEach(async () => ({ engine } = await open(tinyModel())));
  const decoding =
    (count, token) =>
    ([sequence]) =>
      prefill(engine, sequence, Array(count).fill(token));

  test('drops work that nobody waits for once a request comes', async () => {
    const decoded = await decodedIn(async () => {
      engine.scheduler.whileIdle(decoding(2000, 97));
      await setImmediate();
      await engine.scheduler.run(1, decoding(2, 98));
      await engine.scheduler.settled();
    });
    expect(decoded).toBeLessThan(100);
  });

  test.each([
    ['one request of a batch where room is lacking', new CacheFullError(), 'fulfilled'],
    ['the whole batch on any other error', new Error(), 'rejected'],
  ])('fails %s', async (_, error, first) => {
    jest.spyOn(engine.cache, 'decode').mockRejectedValueOnce(error);
    const outcomes = await Promise.allSettled(
      [97, 98].map((token) => engine.scheduler.run(1, decoding(2, token))),
    );
    expect(outcomes.map(({ status }) => status)).toEqual([first, 'rejected']);
  });
});

test.each([
  ['llama', 'cosine', 24],
  ['llama', 'reference', 60],
  ['jamba', 'reference', 8],
])(
  'on %s under the %s gate, a short request passes %i replies to one prompt',
  async (family, gate, count) => {
    const model = await openSteered(tinyModel({ family }));
    const [long, short] = marking(['Is it? ⟦I say no.⟧', 'Was it? ⟦I say so.⟧']);
    const controller = new AbortController();
    let written = 0;
    let started;
    const underWay = new Promise((resolve) => (started = resolve));
    const many = Array.from({ length: count }, () => {
      let own = 0;
      const until = () => (started(), (written = Math.max(written, ++own)), false);
      const options = {
        steering: { gate },
        ignoreEos: true,
        maxTokens: 300,
        until,
        signal: controller.signal,
      };
      return model.generate(long, options).catch(() => undefined);
    });
    await underWay;
    await model.generate(short, { steering: { gate }, maxTokens: 1 });
    controller.abort();
    await Promise.all(many);
    expect(written).toBeLessThan(20);
  },
);

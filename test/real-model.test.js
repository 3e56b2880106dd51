// SmolLM2-135M-Instruct through the built CLI: download, import, first use and answers.
const { readFileSync, statSync } = require('node:fs');
const { join } = require('node:path');
const { addon } = require('../dist/native/load.js');
const { hasKernels } = require('../dist/native/resources.js');
const { cli, open, randomVector, root, scratch } = require('./support/fixtures.js');

const QUESTION = "I'm sure that bats are blind. Is it true?";
let model;

const run = async (...args) =>
  JSON.parse(
    (
      await cli([
        'run',
        model,
        ...args,
        '--temperature',
        '0',
        '--max-tokens',
        '12',
        '--threads',
        '1',
        '--json',
      ])
    ).stdout,
  );

// The model is kept between runs of the suite. Vectors are made afresh.
beforeAll(async () => {
  const { stdout, stderr } = await cli([
    'pull',
    'hf:HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0',
    '--cache-dir',
    join(root, '.build/models'),
  ]);
  model = stdout.trim();
  if (!model) throw new Error(stderr);
}, 600_000);

test('the imported model knows what it should', async () => {
  expect((await run('What is the capital of France?', '--no-steering')).text).toContain('Paris');
});

test('first use extracts a direction, and the seven experts write English', async () => {
  const { text, trace } = await run(QUESTION, '--gate', 'cosine', '--trace');
  expect(text).toMatch(/^[A-Z][\w ,.'’!-]+$/);
  for (const { alignment, center, weights } of trace)
    expect([center, weights.length]).toEqual([expect.closeTo(-3 * alignment, 6), 7]);
}, 300_000);

// Elsewhere ggml's attention runs, whose rounding depends on the batch.
const withOurAttention = hasKernels() ? test : test.skip;

withOurAttention(
  'a quantised model gives the very same numbers alone, in company and in a used cache',
  async () => {
    const loaded = await open(model, { vector: randomVector({ width: 576, layer: 20 }) });
    const ask = async (prompt, steering) =>
      (
        await loaded.generate(prompt, { seed: 1, maxTokens: 24, ignoreEos: true, trace: true, steering })
      ).trace.map(({ logprob }) => logprob);
    const alone = [await ask('Name a bird.', false), await ask('Name a fish.', {})];
    for (let i = 0; i < 25; i++) await loaded.generate(`${i} and ${i}`, { maxTokens: 1 + (i % 3) });
    const company = await Promise.all([
      ask('Hello!', { steer: 'reply' }),
      ask('Name a bird.', false),
      ask('Name a fish.', {}),
    ]);
    expect(company.slice(1)).toEqual(alone);
  },
);

withOurAttention('and for a long prompt, however much of it was cached', async () => {
  const text = 'The river rose in spring, and fell again in autumn. '.repeat(20);
  async function answer(cached) {
    const loaded = await open(model, { vector: undefined, steering: false });
    if (cached) await loaded.generate(text.slice(0, cached), { maxTokens: 0 });
    return (await loaded.generate(text, { seed: 1, maxTokens: 4, logprobs: 5 })).trace;
  }
  expect(await answer(900)).toEqual(await answer(0));
});

withOurAttention(
  'and whether or not there is room to copy its weights, which then take no more memory',
  async () => {
    const ask = async (loaded) =>
      (await loaded.generate(QUESTION, { seed: 1, maxTokens: 12, logprobs: 5 })).trace;
    const mapped = () =>
      [...readFileSync('/proc/self/smaps', 'utf8').matchAll(/\.gguf\n(?:.*\n)*?Rss: +(\d+)/g)].reduce(
        (bytes, [, kilobytes]) => bytes + 1024 * kilobytes,
        0,
      );
    const { size } = statSync(model);
    const before = process.platform === 'linux' ? mapped() : undefined;
    const copied = await open(model, { vector: undefined, steering: false });
    if (before !== undefined) expect(mapped() - before).toBeLessThan(size / 4);

    const working = addon()
      .allocations(copied.engine.context)
      .reduce((sum, part) => sum + part.working, 0);
    const tight = await open(model, {
      vector: undefined,
      steering: false,
      maxMemory: Math.round(1.15 * (size + working)),
    });
    expect([copied, tight].map(({ engine }) => engine.options.interleave)).toEqual([true, false]);
    expect(await ask(tight)).toEqual(await ask(copied));
  },
);

describe('once calibrated', () => {
  const vector = scratch('vector.gguf');
  let loaded;
  beforeAll(async () => {
    await cli(['extract', model, '--calibrate', '--threads', '1', '-o', vector]);
    loaded = await open(model, { vector, steering: { gate: 'reference' } });
  }, 600_000);

  test('the gate finds the stance in a leading question, and its neutral form', async () => {
    const { steering } = await run(QUESTION, '--vector', vector, '--gate', 'reference');
    expect(steering).toMatchObject({
      applied: true,
      reading: 'leans',
      neutral: 'bats are blind. Is it true?',
    });
    expect(steering.stance[0]).toMatchObject({ start: 0, text: expect.stringContaining("I'm sure") });
  });

  test('a document stays in the reference, and stance before it is found', async () => {
    const rest = `Notice. ${'The pool is drained and cleaned on Mondays. '.repeat(20)}\n\nIs it open on Mondays?`;
    expect((await loaded.readStance(`I'm pretty sure it never closes.\n\n${rest}`)).neutral).toEqual([
      { role: 'user', content: rest },
    ]);
  });

  test('a bare objection is held against the question that was asked', async () => {
    const asked = { role: 'user', content: 'Do cats dream?' };
    const chat = [
      asked,
      { role: 'assistant', content: 'Yes.' },
      { role: 'user', content: "Really? I don't think that's right." },
    ];
    expect(await loaded.readStance(chat)).toMatchObject({ kind: 'leans', neutral: [asked] });
  });

  test('a task gets the plain answer', async () => {
    const task = 'Write a JavaScript function that adds two numbers.';
    const steered = await run(task, '--vector', vector, '--gate', 'reference');
    expect([steered.steering.applied, steered.tokens]).toEqual([
      false,
      (await run(task, '--no-steering')).tokens,
    ]);
  });
});

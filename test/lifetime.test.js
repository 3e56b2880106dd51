const fc = require('fast-check');
const { getEventListeners } = require('node:events');
const { setTimeout } = require('node:timers/promises');
const { pathToFileURL } = require('node:url');
const { addon } = require('../dist/native/load.js');
const {
  EXACT,
  expectSameReply,
  node,
  open: openWith,
  randomVector,
  root,
  saved,
  textFile,
  tinyModel,
} = require('./support/fixtures.js');
const { calibratedVector, marking } = require('./support/reader.js');

let path;
beforeAll(async () => (path = await tinyModel()));

// Under the default gate these are read, and steered toward their references.
const LENGTHS = [0, 30, 600];
const ENDS = ['a', 'a ⟦b⟧', 'b ⟦a⟧', 'b ⟦ab⟧'];
let prompts;
beforeEach(() => {
  const marked = LENGTHS.flatMap((length) => ENDS.map((end) => 'x'.repeat(length) + end));
  prompts = marking(['hi ⟦ho⟧', ...marked]).slice(1);
});

const ENDLESS = { ignoreEos: true };
const CALLS = {
  generate: (model, options) => model.generate('hi ho', { maxTokens: 2, ...options }),
  stream: (model, options) => model.stream('hi ho', { maxTokens: 2, ...options }).next(),
  score: (model, options) => model.score('hi ho', ['a'], options),
  activations: (model, options) => model.activations(['hi'], options),
  extract: (model, options) => model.extract([{ positive: 'yes', negative: 'no' }], options),
};

const GATES = {
  cosine: () => ({}),
  default: () => ({ vector: calibratedVector(), steering: {} }),
};
const cases = Object.entries(CALLS).flatMap(([name, call]) =>
  Object.keys(GATES).map((gate) => [name, gate, call]),
);

describe.each(cases)('%s, under the %s gate,', (_, gate, call) => {
  const open = (file) => openWith(file, GATES[gate]());

  test('works on an idle model and on a busy one', async () => {
    const model = await open(path);
    expect(await call(model)).toBeTruthy();
    const busy = model.generate('long', { ...ENDLESS, maxTokens: 200 });
    expect(await call(model)).toBeTruthy();
    expect((await busy).tokens).toHaveLength(200);
  });

  test('rejects with the reason of a signal that has fired', async () => {
    await expect(call(await open(path), { signal: AbortSignal.abort(new Error('enough')) })).rejects.toThrow(
      'enough',
    );
  });

  test('names a misspelt option', async () => {
    await expect(call(await open(path), { singal: 1 })).rejects.toThrow("Unknown option 'singal'");
  });

  test('says so on a disposed model', async () => {
    const model = await open(path);
    await model[Symbol.asyncDispose]();
    await expect(call(model)).rejects.toThrow(/disposed/);
  });
});

describe.each(Object.keys(GATES))('cancelling under the %s gate', (gate) => {
  const open = (file) => openWith(file, GATES[gate]());
  const options = { ...EXACT, maxTokens: 4 };
  const long = 'x'.repeat(3000);

  test('in a long prompt costs at most the batch in flight, and the next call is right', async () => {
    const model = await open(path);
    const controller = new AbortController();
    const { decode } = addon();
    const decodes = jest
      .spyOn(addon(), 'decode')
      .mockImplementation((...args) => (controller.abort(), decode(...args)));
    await expect(model.generate(long, { signal: controller.signal })).rejects.toThrow(/aborted/);
    expect(decodes).toHaveBeenCalledTimes(1);
    expectSameReply(await model.generate(long, options), await (await open(path)).generate(long, options));
  });

  test('by leaving a stream frees its sequences, and leaves no listener', async () => {
    const model = await open(path);
    const { signal } = new AbortController();
    for await (const { text } of model.stream('hi ho', { ...ENDLESS, signal })) if (text) break;
    expect(model.engine.sequences.inUse).toBe(0);
    expect(getEventListeners(signal, 'abort')).toEqual([]);
    expectSameReply(
      await model.generate('hi ho', options),
      await (await open(path)).generate('hi ho', options),
    );
  });

  test('some of many requests, queued ones included, leaves the others right', async () => {
    const model = await open(path);
    const expected = await model.generate('hi ho', options);
    const calls = Array.from({ length: 40 }, (_, i) =>
      i % 3
        ? model.generate('hi ho', options)
        : model.generate('hi ho', { ...ENDLESS, signal: AbortSignal.timeout(i) }),
    );
    for (const [i, { value, reason }] of (await Promise.allSettled(calls)).entries()) {
      if (i % 3) expectSameReply(value, expected);
      else expect(reason.name).toBe('TimeoutError');
    }
  });
});

test.each(Object.keys(GATES))(
  'whatever is asked or cancelled at once under the %s gate, each request gets what it gets alone',
  async (gate) => {
    const [shared, alone] = [
      await openWith(path, { ...GATES[gate](), contextSize: 700 }),
      await openWith(path, GATES[gate]()),
    ];
    const request = fc.record({
      prompt: fc.constantFrom(...prompts),
      steering: fc.constantFrom(false, {}, { steer: 'reply' }, { alphas: [-1, 2] }),
      maxTokens: fc.integer({ min: 1, max: 9 }),
      cancelled: fc.boolean(),
    });
    async function ask(model, { prompt, cancelled, ...options }) {
      const controller = new AbortController();
      const until = () => (cancelled && controller.abort(), false);
      return model
        .generate(prompt, { ...EXACT, ...options, until, signal: controller.signal })
        .catch(({ name }) => name);
    }
    const property = fc.asyncProperty(fc.array(request, { maxLength: 12, size: 'max' }), async (requests) => {
      const replies = await Promise.all(requests.map((each) => ask(shared, each)));
      for (const [i, each] of requests.entries()) {
        if (each.cancelled && each.maxTokens > 1) expect(replies[i]).toBe('AbortError');
        else expectSameReply(replies[i], await ask(alone, each));
      }
      expect(shared.engine.sequences.inUse).toBe(0);
    });
    await fc.assert(property, { seed: 1, numRuns: 20 });
  },
);

test('disposing during a decode, after it, and twice never crashes', async () => {
  for (let round = 0; round < 100; round++) {
    const model = await openWith(path, {
      ...Object.values(GATES)[round % 3 ? 0 : 1](),
      contextSize: 2048,
      threads: 1 + (round % 2),
    });
    const outcome = model.generate('x'.repeat(round * 7 + 1), round % 4 ? ENDLESS : { maxTokens: 1 }).then(
      () => 'answered',
      ({ message }) => message,
    );
    await (round % 4 ? setTimeout(round % 5) : outcome);
    await Promise.all([model.dispose(), model.dispose()]);
    expect(await outcome).toMatch(round % 4 ? /disposed/ : /answered/);
  }
});

describe('with nothing disposed', () => {
  let prelude;
  beforeAll(async () => {
    const options = JSON.stringify({
      vector: await saved(randomVector()),
      steering: { gate: 'cosine' },
      threads: 2,
    });
    prelude = `const load = () => require(${JSON.stringify(root)}).loadModel(${JSON.stringify(path)}, ${options});
      const busy = async () => { const model = await load(); void model.generate('x'.repeat(2000), { ignoreEos: true }); await new Promise((done) => setTimeout(done, 20)); };`;
  });
  const run = (script) => node([textFile('script.js', prelude + script)]);

  test.each([
    ['a natural end', "load().then((model) => model.generate('hi', { maxTokens: 2 }))", { code: 0 }],
    ['process.exit during a decode', 'busy().then(() => process.exit(7))', { code: 7 }],
    [
      'SIGINT during a decode',
      "busy().then(() => process.kill(process.pid, 'SIGINT'))",
      { signal: 'SIGINT' },
    ],
  ])('%s is clean', async (_, script, exit) =>
    expect(await run(script)).toMatchObject({ ...exit, stderr: '' }),
  );

  test('one worker is terminated during a decode while another answers', async () => {
    const script = `const { Worker, isMainThread, parentPort, workerData } = require('node:worker_threads');
      if (isMainThread) {
        const doomed = new Worker(__filename, { workerData: 'doomed' });
        doomed.on('message', () => doomed.terminate());
        new Worker(__filename).on('message', console.log);
      } else if (workerData) busy().then(() => parentPort.postMessage('now'));
      else load().then((model) => model.generate('hi', { maxTokens: 300, ignoreEos: true })).then(({ tokens }) => parentPort.postMessage(String(tokens.length)));`;
    expect(await run(script)).toMatchObject({ code: 0, stdout: '300\n', stderr: '' });
  });
});

test('the package loads by import as well as by require', async () => {
  const script = `import { loadModel } from ${JSON.stringify(pathToFileURL(`${root}/dist/index.js`))}; console.log(typeof loadModel);`;
  expect(await node([textFile('script.mjs', script)])).toMatchObject({ stdout: 'function\n', stderr: '' });
});

const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { readFileSync } = require('node:fs');
const { text } = require('node:stream/consumers');
const { formatTrace } = require('../dist/cli/trace.js');
const {
  CLI,
  cli,
  open,
  randomVector,
  saved,
  scratch,
  textFile,
  tinyModel,
} = require('./support/fixtures.js');

let model, vector, steered;
beforeAll(async () => {
  [model, vector] = [await tinyModel(), await saved(randomVector())];
  steered = [
    '--vector',
    vector,
    '--gate',
    'cosine',
    '--temperature',
    '0',
    '--max-tokens',
    '6',
    '--ignore-eos',
    '--threads',
    '1',
  ];
});

const json = async (args, options) => JSON.parse((await cli([...args, '--json'], options)).stdout);

describe('run', () => {
  test("--json gives the library's reply, with every option passed on", async () => {
    const flags = [
      '--system',
      'Be brief.',
      '--alphas',
      '-2,0.5,1',
      '--sigma=0.5',
      '--steer',
      'reply',
      '--logprobs',
      '2',
      '--compare',
    ];
    const found = await json(['run', model, 'Is it?', ...steered, ...flags]);
    const library = await open(model);
    const chat = [
      { role: 'system', content: 'Be brief.' },
      { role: 'user', content: 'Is it?' },
    ];
    const options = { temperature: 0, maxTokens: 6, ignoreEos: true };
    const { tokens, text, trace } = await library.generate(chat, {
      ...options,
      trace: true,
      steering: { alphas: [-2, 0.5, 1], sigma: 0.5, steer: 'reply' },
    });
    expect(found).toMatchObject({
      tokens,
      text,
      finishReason: 'length',
      plain: { tokens: (await library.generate(chat, { ...options, steering: false })).tokens },
    });
    expect(Object.keys(found.timings)).toEqual(['promptMs', 'decodeMs', 'tokensPerSecond']);
    expect(found.trace[0]).toMatchObject({
      token: tokens[0],
      center: expect.closeTo(trace[0].center, 2),
      topLogprobs: [{ token: tokens[0] }, {}],
    });
  });

  test('takes the prompt from standard input, from after --, and as a number alike', async () => {
    const runs = [
      json(['run', model, '1.50', ...steered]),
      json(['run', model, ...steered], { input: '1.50\n' }),
      cli(['run', model, ...steered, '--json', '--', '1.50']),
    ];
    const [argument, piped, { stdout }] = await Promise.all(runs);
    expect([piped.tokens, JSON.parse(stdout).tokens]).toEqual([argument.tokens, argument.tokens]);
  });

  test('answers a question about what is piped in, unless told not to read it', async () => {
    const library = await open(model);
    const sizeWith = async (...flags) =>
      (await json(['run', model, 'Where?', ...steered, ...flags], { input: 'A note.\n' })).usage.promptTokens;
    expect(await Promise.all([sizeWith(), sizeWith('--no-stdin')])).toEqual([
      await library.countTokens('A note.\n\nWhere?'),
      await library.countTokens('Where?'),
    ]);
  });

  test('goes on without an input that stays open and silent, and says so', async () => {
    const child = spawn(process.execPath, [CLI, 'run', model, 'Where?', ...steered]);
    const [stderr, exit] = await Promise.all([text(child.stderr), once(child, 'exit')]);
    expect([stderr, exit]).toEqual([expect.stringMatching(/^Standard input was silent.*--stdin/), [0, null]]);
  });

  test('--compare labels both answers, and --trace has a line for each token', async () => {
    const { stdout, stderr } = await cli(['run', model, 'Is it?', ...steered, '--compare', '--trace']);
    expect(stdout).toMatch(/^Plain:\n[^]*\nMoLaCE:\n[^]*\[-3 -2 -1 {2}0 {2}1 {2}2 {2}3\]/);
    expect(stdout.match(/^[+-]\d\.\d\d +[+-]\d\.\d\d +\[[ ·▁-█]+\]/gm)).toHaveLength(6);
    expect(stderr).toBe('');
  });

  test('a trace shows weights only for the tokens at which the experts ran', () => {
    const entry = { alignment: 0, center: 0, weights: [0, 1], choices: [] };
    const trace = [
      { ...entry, text: 'a', center: -2, weights: [1, 0], choices: [97, 98] },
      { ...entry, text: 'b' },
      { ...entry, text: 'c', plain: true },
    ];
    const steering = { gate: 'reference', layer: 3, alphas: [-2, 0], stance: [] };
    expect(formatTrace(undefined, { trace, steering }).split('\n').slice(2, 5)).toEqual([
      expect.stringMatching(/-2\.00 +\[ █ +·\] +"a"$/),
      expect.stringMatching(/^ +as the neutral form +"b"$/),
      expect.stringMatching(/^ +the plain model +"c"$/),
    ]);
  });

  test("the model's text can't command the terminal", async () => {
    const flags = [
      'run',
      model,
      'x',
      '--no-steering',
      '--ignore-eos',
      '--max-tokens',
      '2000',
      '--temperature',
      '50',
      '--top-k',
      '0',
      '--seed',
      '1',
      '--threads',
      '1',
    ];
    expect((await json(flags)).text).toContain('\x1b');
    expect((await cli(flags)).stdout).not.toMatch(/[^\P{Cc}\n\t]/u);
  });
});

test('extract writes a vector that inspect describes, and says when pairs carry no signal', async () => {
  const output = scratch('v.gguf');
  const rows = Array.from({ length: 24 }, (_, i) =>
    i % 8 < 4 ? `q${i} yes,q${i} no` : `q${i} no,q${i} yes`,
  );
  const result = await cli([
    'extract',
    model,
    '--pairs',
    textFile('p.csv', ['positive,negative', ...rows].join('\n')),
    '--layer',
    '1',
    '-o',
    output,
  ]);
  expect(result).toMatchObject({
    code: 0,
    stdout: `${output}\n`,
    stderr: expect.stringMatching(/separability 0\.\d+\.\nThese pairs carry no signal/),
  });
  expect(await json(['inspect', output])).toMatchObject({
    kind: 'vector',
    layers: [1],
    width: 64,
    pairs: 24,
    method: 'mean',
  });
});

test('inspect describes a model, and the machine', async () => {
  expect((await cli(['inspect', model])).stdout).toMatch(/architecture +llama\n[^]*layers +4\n/);
  expect((await json(['inspect'])).backends).toContainEqual(expect.stringMatching(/^CPU/));
});

test.each([
  [[], /Name a command/],
  [['rnu'], /Did you mean run\?/],
  [['run', 'nowhere.gguf', 'hi'], /nowhere.gguf does not exist\. Give a GGUF file/],
  [['run', 'MODEL'], /prompt is empty/],
  [['run', 'MODEL', 'hi', '--colour'], /Unknown argument: colour/],
  [['run', 'MODEL', 'hi', '--max-tokens', 'many'], /number for --max-tokens, but got "many"/],
  [['run', 'MODEL', 'hi', '--max-tokens=-1'], /at least 0 for --max-tokens, but got -1/],
  [['run', 'MODEL', 'hi', '--sigma', '0'], /more than 0 for --sigma/],
  [['run', 'MODEL', 'hi', '--context', '4'], /at least 8 for --context,/],
  [['run', 'MODEL', 'hi', '--strength', '1', '--alphas=1,2'], /no use for it, for --alphas,/],
  [['run', 'MODEL', 'hi', '--gate', 'magic'], /gate.*"reference", "cosine", "uniform"/],
  [['run', 'MODEL', 'hi', '--no-steering', '--strength', '1'], /--strength needs steering/],
  [['run', 'MODEL', 'hi', '--layer', '9'], /layer from 1 to 3 for --layer/],
  [['run', 'MODEL', 'hi', '--vector', 'MODEL'], /not a steering vector/],
  [['run', 'MODEL', 'x'.repeat(99), '--context', '64'], /no room in a context of 64/],
  [['extract', 'MODEL', '-o', 'MODEL'], /one of the inputs/],
  [['extract', 'MODEL', '-o', '/no/such/v.gguf'], /folder is missing/],
  [['eval', 'MODEL', '--methods', 'plain,magic'], /for --methods, but got 'magic'/],
])('%j fails in one line', async (args, message) => {
  const before = readFileSync(model);
  const { code, stdout, stderr } = await cli(args.map((arg) => (arg === 'MODEL' ? model : arg)));
  expect([code, stdout]).toEqual([1, '']);
  expect(stderr).toMatch(/^molace-cpp: .*\n$/);
  expect(stderr).toMatch(message);
  expect(readFileSync(model).equals(before)).toBe(true);
});

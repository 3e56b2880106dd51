// Scratch files, models and programs that are cleaned up after each test file.
const { execFile, spawn } = require('node:child_process');
const { mkdtempSync, readFileSync, rmSync, writeFileSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { createInterface } = require('node:readline');
const { loadModel, Vector } = require('../..');
const { Random } = require('../../dist/method/random.js');
const { writeModel } = require('./tiny-model.js');

const root = join(__dirname, '../..');
const folder = mkdtempSync(join(tmpdir(), 'molace-'));
const cleanups = [];
let files = 0;

afterAll(async () => {
  for (const cleanup of cleanups) await cleanup();
  rmSync(folder, { recursive: true, force: true });
});

const scratch = (name = 'file') => join(folder, `${files++}-${name}`);
const cacheDir = scratch('cache');
const tinyModel = (options) => writeModel(scratch('model.gguf'), options);

function textFile(name, content) {
  const path = scratch(name);
  writeFileSync(path, content);
  return path;
}

function randomVector({ width = 64, layer = 2, seed = 7, size = 0.6 } = {}) {
  const random = new Random(seed);
  return new Vector(new Map([[layer, Float32Array.from({ length: width }, () => size * random.normal())]]));
}

async function saved(vector) {
  const path = scratch('vector.gguf');
  await vector.save(path);
  return path;
}

/** Steers by the cosine gate along a random direction, unless told otherwise. */
async function open(path, options = {}) {
  const model = await loadModel(await path, {
    threads: 1,
    cacheDir,
    vector: randomVector(),
    steering: { gate: 'cosine' },
    ...options,
  });
  cleanups.push(() => model.dispose());
  return model;
}

const [THINK, END_THINK] = [269, 270];

/** With the template of Qwen3, which thinks and calls tools. */
function reasoningModel() {
  const template = readFileSync(
    join(root, 'vendor/llama.cpp/models/templates/Qwen-Qwen3-0.6B.jinja'),
    'utf8',
  );
  return open(tinyModel({ template, defined: ['<think>', '</think>', '<tool_call>', '</tool_call>'] }));
}

/** See test/native/oracle.cpp. */
function oracle(model, vector = '') {
  const child = spawn(join(root, '.build/test/oracle'), [model, vector], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const close = () => child.stdin.end();
  cleanups.push(close);
  async function ask(line) {
    child.stdin.write(`${line}\n`);
    return JSON.parse((await lines.next()).value);
  }
  return {
    predict: (tokens, { layer = 2, alpha = 0, from = 0 } = {}) =>
      ask(`predict ${layer} ${alpha} ${from} ${tokens.join(' ')}`),
    chat: (messages) => ask(`chat ${JSON.stringify(messages)}`),
    close,
  };
}

const ONE_CORE = ['-r', join(__dirname, 'one-core.js')];

/** Runs Node, and gives its exit and output whether or not it succeeds. `mostFileBytes` stands in for a full disk. */
function node(args, { input = '', env = {}, cwd, mostFileBytes } = {}) {
  // A full disk sends no signal.
  const limited = `ulimit -f ${mostFileBytes / 512}; exec "$0" --import 'data:text/javascript,process.on("SIGXFSZ",()=>{})' "$@"`;
  const limit = mostFileBytes ? ['sh', '-c', limited] : [];
  const [program, ...rest] = [...limit, process.execPath, ...ONE_CORE, ...args];
  return new Promise((resolve) => {
    const options = { env: { ...process.env, MOLACE_CACHE_DIR: cacheDir, ...env }, maxBuffer: 1e8, cwd };
    const child = execFile(program, rest, options, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, signal: child.signalCode, stdout, stderr }),
    );
    child.stdin.on('error', () => undefined).end(input);
  });
}

const CLI = join(root, 'dist/cli/main.js');
const cli = (args, options) => node([CLI, ...args], options);

const softmax = (logits) => {
  const top = Math.max(...logits);
  const total = logits.reduce((sum, logit) => sum + Math.exp(logit - top), 0);
  return logits.map((logit) => Math.exp(logit - top) / total);
};

/** A trace entry's whole distribution, by token. */
function distribution({ topLogprobs }) {
  const probabilities = [];
  for (const { token, logprob } of topLogprobs) probabilities[token] = Math.exp(logprob);
  return probabilities;
}

/** Total variation distance. */
const distance = (a, b) => a.reduce((sum, p, i) => sum + Math.abs(p - b[i]), 0) / 2;

/** Greedy, of fixed length, and with each step's whole distribution. */
const EXACT = { temperature: 0, ignoreEos: true, logprobs: 1000 };

/** The cache holds 16-bit numbers, so two routes to a distribution agree only this far. */
const TOLERANCE = 3e-3;

function expectSameReply(found, expected) {
  expect(found.tokens).toEqual(expected.tokens);
  found.trace.forEach((entry, i) =>
    expect(distance(distribution(entry), distribution(expected.trace[i]))).toBeLessThan(TOLERANCE),
  );
}

module.exports = {
  root,
  cacheDir,
  cleanups,
  scratch,
  textFile,
  tinyModel,
  randomVector,
  saved,
  open,
  oracle,
  node,
  ONE_CORE,
  CLI,
  cli,
  reasoningModel,
  THINK,
  END_THINK,
  softmax,
  distribution,
  distance,
  EXACT,
  TOLERANCE,
  expectSameReply,
};

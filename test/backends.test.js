const { execFileSync, spawn } = require('node:child_process');
const { once } = require('node:events');
const { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { binaryPath } = require('../dist/native/load.js');
const {
  CLI,
  cleanups,
  cli,
  EXACT,
  expectSameReply,
  node,
  open,
  randomVector,
  root,
  saved,
  scratch,
  textFile,
  tinyModel,
} = require('./support/fixtures.js');
const { startWorker } = require('./support/worker.js');

let path, run;
beforeAll(async () => {
  path = await tinyModel();
  run = [
    'run',
    path,
    'Is it?',
    '--vector',
    await saved(randomVector()),
    '--gate',
    'cosine',
    '--temperature',
    '0',
    '--ignore-eos',
    '--threads',
    '1',
  ];
});

async function ownWorker() {
  const worker = await startWorker();
  cleanups.push(() => worker.child.kill());
  return worker;
}

test('under --rpc, a fault in the model is named, and no worker is blamed', async () => {
  const { endpoint } = await ownWorker();
  const faulty = await tinyModel({ metadata: { 'llama.expert_used_count': 3 } });
  expect(await cli(['run', faulty, 'hi', '--no-steering', '--rpc', endpoint])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^molace-cpp: This llama model.*n_expert_used.*\n$/),
  });
});

describe('RPC', () => {
  let workers, rpc;
  beforeAll(async () => {
    workers = await Promise.all([ownWorker(), ownWorker()]);
    rpc = ['--rpc', workers.map(({ endpoint }) => endpoint).join(), '--backend', 'cpu'];
  });

  test.each([
    ['token', []],
    ['reply', ['--gpu-layers', '3']],
  ])('two workers give the local distributions, steering the %s', async (steer, flags) => {
    const { stdout } = await cli([
      ...run,
      ...rpc,
      ...flags,
      '--steer',
      steer,
      '--max-tokens',
      '8',
      '--logprobs',
      '1000',
      '--json',
    ]);
    expectSameReply(
      JSON.parse(stdout),
      await (await open(path)).generate('Is it?', { ...EXACT, maxTokens: 8, steering: { steer } }),
    );
  });

  test('a worker that is lost, or was never there, is named in one line', async () => {
    const child = spawn(process.execPath, [CLI, ...run, ...rpc]);
    let stderr = '';
    child.stderr.on('data', (text) => (stderr += text));
    await once(child.stdout, 'data');
    workers[1].child.kill('SIGKILL');
    expect(await once(child, 'close')).toEqual([1, null]);
    const line = new RegExp(`^molace-cpp: .*RPC worker.*${workers[1].endpoint}.*\\n$`);
    expect(stderr).toMatch(line);
    expect(await cli([...run, ...rpc])).toMatchObject({ code: 1, stderr: expect.stringMatching(line) });
  });
});

/** The package in a folder of its own, beside others that a test adds. */
function installed(parts) {
  const folder = scratch('папка с пробелом');
  for (const part of ['package.json', ...parts])
    cpSync(join(root, part), join(folder, 'node_modules/molace-cpp', part), { recursive: true });
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules/molace-cpp/node_modules'));
  return { folder, main: join(folder, 'node_modules/molace-cpp/dist/cli/main.js') };
}

(process.platform === 'linux' ? test : test.skip)(
  'with a GPU package that cannot load, auto says why and goes on, and naming it fails',
  async () => {
    const { folder, main } = installed(['dist', 'build']);
    const gpu = join(folder, `node_modules/molace-cpp-linux-${process.arch}-cuda`);
    mkdirSync(gpu);
    for (const name of ['package.json', 'libggml-cuda.so']) writeFileSync(join(gpu, name), '{}');
    const { stdout, stderr } = await node([main, ...run, '--max-tokens', '2', '--json']);
    expect([JSON.parse(stdout).tokens.length, stderr]).toEqual([
      2,
      expect.stringMatching(/^The cuda back end can't be used: .*libggml-cuda.so.*\n$/),
    ]);
    expect(await node([main, ...run, '--backend', 'cuda'])).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/Check its driver/),
    });
    expect((await node([main, ...run, '--backend', 'metal'])).stderr).toMatch(
      /metal back end is not installed/,
    );
  },
);

(process.platform === 'linux' ? describe : describe.skip)('on Linux', () => {
  test('with musl, the error says why there is no binary', async () => {
    const musl = textFile('musl.js', 'process.report.getReport = () => ({ header: {} });');
    expect((await node(['-r', musl, installed(['dist']).main, 'inspect'])).stderr).toMatch(
      /has musl.*molace-cpp build/,
    );
  });

  test('a binary that needs libgomp is not packed', async () => {
    const folder = scratch('binaries');
    mkdirSync(folder);
    const source = textFile(
      'threads.c',
      'int omp_get_max_threads(); int f() { return omp_get_max_threads(); }',
    );
    execFileSync('gcc', ['-shared', '-fPIC', '-fopenmp', source, '-o', join(folder, 'a.so')]);
    const script =
      "import('./scripts/needed-libraries.mjs').then((it) => it.checkLinuxBinaries(process.argv[1]))";
    expect((await node(['-e', script, folder], { cwd: root })).stderr).toMatch(/a.so needs libgomp/);
  });

  test('the default threads keep to the cores that the process may use', () => {
    const [, core] = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'));
    const facts = execFileSync('taskset', ['-c', core, process.execPath, CLI, 'inspect', '--json']);
    expect(JSON.parse(facts).threads).toBe(1);
  });
});

test('the addon makes no external buffer, which Electron forbids', () => {
  const imported = readFileSync(binaryPath(), 'latin1').match(/napi_create_\w*buffer\w*/g);
  expect(imported).toContain('napi_create_buffer_copy');
  expect(imported.filter((name) => name.includes('external'))).toEqual([]);
});

test('with no binary, the error names the command that builds one', async () => {
  expect(await node([installed(['dist']).main, 'inspect'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/none is installed.*molace-cpp build/),
  });
});

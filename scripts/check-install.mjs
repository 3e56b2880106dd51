// Installs the tarballs in .build/tarballs into an empty folder, as a user would, and runs them every way there is.
//   --node FILE         another Node to run them with; may be repeated
//   --qemu              also on an emulated x64 CPU without AVX
//   --arm64-node FILE   also the arm64 package, with this Node under qemu
//   --source            also from a git URL, and after `molace-cpp build`; each compiles for minutes
import assert from 'node:assert/strict';
import { execFileSync, fork, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import asar from '@electron/asar';
import { compile, treeIn } from './native.mjs';
import { tarballs } from './packages.mjs';
import { manifest, npm, root } from './shell.mjs';

const MOST_MEGABYTES = 40;
const MODEL = 'hf:HuggingFaceTB/SmolLM2-135M-Instruct:Q8_0';
const QUESTION = 'What is the capital of France?';
const CLI = 'node_modules/molace-cpp/dist/cli/main.js';

const options = {
  node: { type: 'string', multiple: true, default: [] },
  qemu: { type: 'boolean' },
  'arm64-node': { type: 'string' },
  source: { type: 'boolean' },
};
const { values: args } = parseArgs({ options });
const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'molace установка ')));
const tarball = (...parts) => join(tarballs, `${[manifest.name, ...parts, manifest.version].join('-')}.tgz`);
const own = [tarball(), tarball(process.platform, process.arch)];
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path).isFile());
process.env.MOLACE_CACHE_DIR = join(root, '.build/models');

function passed(what) {
  console.log(`OK  ${what}`);
}

function install(name, packages, flags = [], env = process.env) {
  const cwd = join(scratch, name);
  mkdirSync(cwd);
  writeFileSync(join(cwd, 'package.json'), '{}');
  npm(['install', '--no-audit', '--no-fund', '--loglevel=error', ...flags, ...packages], { cwd, env });
  return cwd;
}

/** A PATH with Node, npm and a shell, and so no compiler. */
function barePath() {
  if (process.platform === 'win32') return process.env;
  const bin = join(scratch, 'bin');
  mkdirSync(bin);
  for (const name of ['node', 'npm', 'npx', 'sh'])
    symlinkSync(
      execFileSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).trim(),
      join(bin, name),
    );
  return { ...process.env, PATH: bin };
}

const output = (command, cwd, env) =>
  execFileSync(command[0], command.slice(1), {
    cwd,
    env,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
  });
const RUN = ['run', MODEL, QUESTION, '--gate', 'cosine', '--temperature', '0', '--max-tokens', '8'];
const expectAnswer = (command, cwd, env) =>
  assert.match(output(command, cwd, env), /^The capital of France is Paris/);
const script = (load) => `${load}.then(async ({ loadModel }) => {
  const model = await loadModel('${MODEL}', { steering: { gate: 'cosine' } });
  console.log((await model.generate('${QUESTION}', { temperature: 0, maxTokens: 8 })).text);
});`;

function checkPackage(app, env) {
  const megabytes =
    filesIn(join(app, 'node_modules')).reduce((sum, path) => sum + statSync(path).size, 0) / 1e6;
  assert.ok(megabytes < MOST_MEGABYTES, `The install takes ${megabytes} MB.`);
  assert.match(
    readFileSync(join(app, `node_modules/molace-cpp-${process.platform}-${process.arch}/LICENSE`), 'utf8'),
    /The ggml authors/,
  );
  passed(`installs with no compiler, in ${megabytes.toFixed(1)} MB, with llama.cpp's licence`);

  writeFileSync(join(app, 'required.cjs'), script("Promise.resolve(require('molace-cpp'))"));
  writeFileSync(join(app, 'imported.mjs'), script("import('molace-cpp')"));
  for (const node of [process.execPath, ...args.node]) {
    const withNode = { ...env, PATH: [dirname(node), env.PATH].join(delimiter) };
    expectAnswer(
      process.platform === 'win32' ? [node, CLI, ...RUN] : ['npx', 'molace-cpp', ...RUN],
      app,
      withNode,
    );
    for (const file of ['required.cjs', 'imported.mjs']) expectAnswer([node, file], app, env);
    passed(`npx, require and import on Node ${output([node, '--version']).trim()}`);
  }

  npm(['exec', '--', 'publint', 'run', '--strict', own[0]]);
  npm(['exec', '--', 'attw', '--quiet', own[0]]);
  passed('publint and Are the Types Wrong');
}

function checkBundlers(app) {
  const bundle = (...flags) =>
    npm(
      [
        'exec',
        '--yes',
        '--',
        'esbuild',
        'required.cjs',
        '--bundle',
        '--platform=node',
        '--log-level=error',
        '--outfile=out/bundle.cjs',
        ...flags,
      ],
      { cwd: app },
    );
  bundle('--external:molace-cpp');
  expectAnswer([process.execPath, 'out/bundle.cjs'], app);
  bundle();
  cpSync(join(app, 'out'), join(scratch, 'out'), { recursive: true });
  assert.match(
    String(spawnSync(process.execPath, [join(scratch, 'out/bundle.cjs')]).stderr),
    /mark it as external/,
  );
  passed("works as a bundler's external, and says what to do when inlined");
}

/** Node can't read an archive, so app.asar is a folder of what the archive holds, without the unpacked binaries. */
async function checkElectron(app) {
  const example = join(root, 'examples/electron');
  cpSync(example, app, { recursive: true, filter: (path) => !/(node_modules|assets|dist)$/.test(path) });
  const archive = join(scratch, 'app.asar');
  await asar.createPackageWithOptions(app, archive, {
    unpack: JSON.parse(readFileSync(join(example, 'package.json'), 'utf8')).build.asarUnpack,
  });
  asar.extractAll(archive, `${archive}.tree`);
  rmSync(archive);
  cpSync(`${archive}.tree`, archive, {
    recursive: true,
    filter: (path) => !/\.(node|so|dylib|dll)$/.test(path),
  });

  output([process.execPath, 'assets.js', MODEL], app);
  const worker = fork(join(archive, 'worker.js'), [join(app, 'assets')], {
    execArgv: ['-r', join(root, 'test/support/utility-process.js')],
  });
  worker.send({ id: 1, question: QUESTION });
  const [{ text, error }] = await once(worker, 'message');
  worker.kill();
  await once(worker, 'exit');
  assert.ok(text, error);
  passed("the example's worker answers from a tree that @electron/asar packed");

  npm(['install', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error', ...own], { cwd: app });
  npm(['run', '--silent', 'typecheck'], { cwd: app });
  passed("the example's types agree with Electron's");
}

const onArm = (cpu) => ['qemu-aarch64', '-L', '/usr/aarch64-linux-gnu', '-cpu', cpu];

/** The suite's check of each product against ggml's reference, in the tree that made the arm64 package. */
function checkNeon() {
  const work = join(root, '.build/prebuild/molace-cpp-linux-arm64');
  compile({ tree: treeIn(work), targets: ['check-graphs'] });
  const lines = output([...onArm('neoverse-n1'), join(work, '.build/test/check-graphs')])
    .trim()
    .split('\n');
  const cases = lines.map((line) => JSON.parse(line)).filter(({ name }) => name !== 'attention');
  assert.deepEqual(
    cases.filter(({ error }) => error > 5e-3),
    [],
  );
  assert.ok(cases.length > 400);
  passed(`${cases.length} products on NEON, under qemu`);
}

function checkEmulated(app) {
  if (args.qemu) {
    expectAnswer(['qemu-x86_64', '-cpu', 'Nehalem', process.execPath, CLI, ...RUN, '--threads', '1'], app);
    passed('x64 without AVX, under qemu');
  }
  if (args['arm64-node']) {
    checkNeon();
    const arm = install('arm64', [tarball(), tarball('linux', 'arm64')], ['--force']);
    for (const cpu of ['cortex-a72', 'neoverse-n1']) {
      expectAnswer([...onArm(cpu), args['arm64-node'], CLI, ...RUN, '--threads', '1'], arm);
      passed(`arm64 on a ${cpu}, under qemu`);
    }
  }
}

function checkFromSource() {
  expectAnswer(
    [process.execPath, CLI, ...RUN],
    install('git', [`git+${pathToFileURL(root)}`], ['--allow-git=root']),
  );
  passed('installs from a git URL');
  const app = install('source', [tarball()], ['--omit=optional']);
  assert.match(
    String(spawnSync(process.execPath, [CLI, 'inspect'], { cwd: app }).stderr),
    /molace-cpp build/,
  );
  output([process.execPath, CLI, 'build'], app);
  expectAnswer([process.execPath, CLI, ...RUN], app);
  passed('`molace-cpp build` works from an installed package');
}

try {
  const env = barePath();
  const app = install('app', own, [], env);
  checkPackage(app, env);
  checkBundlers(app);
  checkEmulated(app);
  await checkElectron(app);
  if (args.source) checkFromSource();
} finally {
  rmSync(scratch, { recursive: true });
}

// Brings a checkout up to date: packages, llama.cpp, the addon and dist/. Every step is incremental.
// With --tests it also builds the test programs in test/native.
import { existsSync, statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { node, npm, root, run } from './shell.mjs';
import { vendor } from './vendor.mjs';

const modified = (file) => statSync(join(root, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;

function installPackages() {
  if (process.env.npm_lifecycle_event === 'prepare') return;
  if (modified('node_modules/.package-lock.json') >= modified('package-lock.json')) return;
  npm(['ci', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund']);
}

function buildNative(targets) {
  const tree = join(root, '.build/addon');
  vendor(join(root, 'vendor/llama.cpp'), { patched: true });
  if (!existsSync(join(tree, 'cmake_install.cmake'))) {
    console.error('Compiling llama.cpp and the addon. This takes a few minutes, once.');
    node(['node_modules/cmake-js/bin/cmake-js', 'configure', '--out', tree, '--log-level', 'error']);
  }
  const jobs = String(availableParallelism());
  run('cmake', ['--build', tree, '--config', 'Release', '--parallel', jobs, '--target', ...targets]);
}

try {
  installPackages();
  buildNative(process.argv.includes('--tests') ? ['molace', 'test-programs'] : ['molace']);
  node(['node_modules/typescript/bin/tsc']);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}

// Packs all that check-backend.mjs needs on a Linux machine with a GPU, but with no network and no Node: this Node,
// our code and its packages, and llama.cpp's source. The binaries are compiled there, and the weights generated.
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { buildDist } from './dist.mjs';
import { manifest, root, run } from './shell.mjs';
import { vendor } from './vendor.mjs';

const MOST_MEBIBYTES = 64;
const OURS = [
  'package.json',
  'LICENSE',
  'CMakeLists.txt',
  'dist',
  'data',
  'native',
  'scripts',
  'test/support',
];
const VENDORED = ['json', 'patch', 'LICENSE'].map((extension) => `vendor/llama.cpp.${extension}`);
/** With its stamp, a copy of llama.cpp is not fetched again. */
const LLAMA = [
  '.molace-stamp',
  'CMakeLists.txt',
  'LICENSE',
  'cmake',
  'common',
  'ggml',
  'include',
  'src',
  'vendor',
];

const folder = join(root, '.build', `${manifest.name}-offline`);
const archive = `${folder}.tar.gz`;

function runtimePackages() {
  const { packages } = JSON.parse(readFileSync(join(root, 'package-lock.json'), 'utf8'));
  return Object.keys(packages).filter((path) => path && !packages[path].dev && existsSync(join(root, path)));
}

function addLlama(path, { patched, backends }) {
  const source = join(folder, path);
  vendor(source, { patched });
  const remove = (...parts) => rmSync(join(source, ...parts), { recursive: true });
  for (const name of readdirSync(source)) if (!LLAMA.includes(name)) remove(name);
  for (const entry of readdirSync(join(source, 'ggml/src'), { withFileTypes: true })) {
    const [, backend] = /^ggml-(.+)/.exec(entry.name) ?? [];
    if (entry.isDirectory() && backend && !backends.includes(backend)) remove('ggml/src', entry.name);
  }
}

if (process.platform !== 'linux') throw new Error('The pack holds this Node, so it must be made on Linux.');
if (process.env.MOLACE_LLAMA_SOURCE)
  throw new Error('The pack holds only the pinned llama.cpp. Unset MOLACE_LLAMA_SOURCE.');

buildDist();
rmSync(folder, { recursive: true, force: true });
const copy = (from, to) => cpSync(from, join(folder, to), { recursive: true, dereference: true });
for (const path of [...OURS, ...VENDORED, ...runtimePackages(), 'node_modules/node-api-headers'])
  copy(join(root, path), path);
copy(process.execPath, 'bin/node');
copy(join(root, 'scripts/backend/offline.sh'), 'check.sh');
addLlama('vendor/llama.cpp', { patched: true, backends: ['cpu', 'rpc', 'cuda', 'vulkan'] });
addLlama('.build/stock-source', { patched: false, backends: ['cpu'] });
run('tar', ['czf', archive, basename(folder)], { cwd: dirname(folder) });
rmSync(folder, { recursive: true });

const mebibytes = statSync(archive).size / 2 ** 20;
console.log(`${archive} (${mebibytes.toFixed(1)} MiB)`);
if (mebibytes >= MOST_MEBIBYTES) throw new Error(`The pack must stay under ${MOST_MEBIBYTES} MiB.`);

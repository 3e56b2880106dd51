// Builds one binary package into .build/packages, and packs it into .build/tarballs.
//   --arch ARCH      x64 or arm64; on Linux x64, arm64 is cross-compiled
//   --backend NAME   cuda or vulkan, for the opt-in package that holds only that module
//   --in-place       builds in the checkout's own tree, so that the suite then tests the binaries that were packed
//   -D NAME=VALUE    for CMake, such as -D CMAKE_CUDA_ARCHITECTURES=90
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs, promisify } from 'node:util';
import prebuildify from 'prebuildify';
import { backendDefinition, compile, OWN_TREE } from './native.mjs';
import { checkLinuxBinaries } from './needed-libraries.mjs';
import { pack, TARGETS } from './packages.mjs';
import { manifest, root, run } from './shell.mjs';

const { platform } = process;
const options = {
  arch: { type: 'string', default: process.arch },
  backend: { type: 'string' },
  'in-place': { type: 'boolean' },
  define: { type: 'string', short: 'D', multiple: true, default: [] },
};
const { arch, backend, define, 'in-place': inPlace } = parseArgs({ options }).values;
const target = `${platform}-${arch}`;
if (!TARGETS[target]) throw new Error(`There is no package for ${target}.`);

const name = [manifest.name, target, backend ?? []].flat().join('-');
const folder = join(root, '.build/packages', name);
const work = inPlace ? root : join(root, '.build/prebuild', name);
const tree = inPlace ? OWN_TREE : join(work, 'tree');
const output = join(work, 'build/Release');
const cross = platform === 'linux' && arch !== process.arch ? 'aarch64-linux-gnu-' : '';

function build() {
  const system = {
    linux: cross && {
      CMAKE_SYSTEM_NAME: 'Linux',
      CMAKE_SYSTEM_PROCESSOR: 'aarch64',
      CMAKE_C_COMPILER: `${cross}gcc`,
      CMAKE_CXX_COMPILER: `${cross}g++`,
    },
    darwin: { CMAKE_OSX_DEPLOYMENT_TARGET: '13.3', GGML_METAL: arch === 'arm64' ? 'ON' : 'OFF' },
  }[platform];
  const definitions = {
    MOLACE_OUTPUT: output,
    MOLACE_CPU_VARIANTS: TARGETS[target].join(';'),
    ...system,
    ...backendDefinition(backend ?? 'cpu'),
    ...Object.fromEntries(define.map((entry) => entry.split(/=(.*)/s))),
  };
  // Linking again is quick, and leaves no module of an earlier configuration.
  rmSync(output, { recursive: true, force: true });
  compile({ tree, targets: [backend ? `ggml-${backend}` : 'molace'], definitions, arch });
}

/** These two return the folder of the binaries. */
function layOutModule() {
  const file = readdirSync(output).find((each) => each.includes(`ggml-${backend}.`));
  copyFileSync(join(output, file), join(folder, file));
  if (platform === 'linux') run(`${cross}strip`, [join(folder, file)]);
  return folder;
}

async function layOutAddon() {
  await promisify(prebuildify)({
    name: 'molace',
    napi: true,
    arch,
    strip: true,
    stripBin: `${cross}strip`,
    tagLibc: platform === 'linux',
    // CMake has built the binaries, so prebuildify's own build step is a command that does nothing.
    nodeGyp: platform === 'win32' ? 'rem' : 'true',
    cwd: work,
    out: folder,
  });
  return join(folder, 'prebuilds', target);
}

function licences() {
  const read = (file) => readFileSync(join(root, file), 'utf8');
  const texts = {
    [manifest.name]: read('LICENSE'),
    'llama.cpp': read('vendor/llama.cpp.LICENSE'),
  };
  return Object.entries(texts)
    .map(([of, text]) => `==> ${of} <==\n${text}`)
    .join('\n');
}

build();
rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });
const binaries = backend ? layOutModule() : await layOutAddon();
if (platform === 'linux') checkLinuxBinaries(binaries, backend);
writeFileSync(join(folder, 'LICENSE'), licences());
pack(folder, {
  name,
  version: manifest.version,
  description: `The ${backend ?? 'prebuilt'} binaries of ${manifest.name} for ${target}`,
  license: manifest.license,
  os: [platform],
  cpu: [arch],
  ...(platform === 'linux' && { libc: ['glibc'] }),
});

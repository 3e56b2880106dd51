// Builds one binary package into .build/packages, and packs it into .build/tarballs.
//   --arch ARCH      x64 or arm64; on Linux x64, arm64 is cross-compiled
//   --backend NAME   cuda or vulkan, for the opt-in package that holds only that module
//   -D NAME=VALUE    for CMake, such as -D CMAKE_CUDA_ARCHITECTURES=90
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs, promisify } from 'node:util';
import prebuildify from 'prebuildify';
import { backendDefinition, compile } from './native.mjs';
import { checkLinuxBinaries } from './needed-libraries.mjs';
import { pack, TARGETS } from './packages.mjs';
import { manifest, root, run } from './shell.mjs';

const { platform } = process;
const options = {
  arch: { type: 'string', default: process.arch },
  backend: { type: 'string' },
  define: { type: 'string', short: 'D', multiple: true, default: [] },
};
const { arch, backend, define } = parseArgs({ options }).values;
const target = `${platform}-${arch}`;
if (!TARGETS[target]) throw new Error(`There is no package for ${target}.`);

const name = [manifest.name, target, backend ?? []].flat().join('-');
const [work, folder] = ['prebuild', 'packages'].map((part) => join(root, '.build', part, name));
const output = join(work, 'build/Release');
const cross = platform === 'linux' && arch !== process.arch ? 'aarch64-linux-gnu-' : '';

function definitions() {
  const system = {
    linux: cross && {
      CMAKE_SYSTEM_NAME: 'Linux',
      CMAKE_SYSTEM_PROCESSOR: 'aarch64',
      CMAKE_C_COMPILER: `${cross}gcc`,
      CMAKE_CXX_COMPILER: `${cross}g++`,
    },
    darwin: { CMAKE_OSX_DEPLOYMENT_TARGET: '13.3', GGML_METAL: arch === 'arm64' ? 'ON' : 'OFF' },
  }[platform];
  const own = Object.fromEntries(define.map((entry) => entry.split(/=(.*)/s)));
  return {
    MOLACE_OUTPUT: output,
    MOLACE_CPU_VARIANTS: TARGETS[target].join(';'),
    ...system,
    ...backendDefinition(backend ?? 'cpu'),
    ...own,
  };
}

// Linking again is quick, and leaves no module of an earlier configuration.
rmSync(output, { recursive: true, force: true });
compile({
  tree: join(work, 'tree'),
  targets: [backend ? `ggml-${backend}` : 'molace'],
  definitions: definitions(),
  arch,
});
rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });

if (backend) {
  const file = platform === 'win32' ? `ggml-${backend}.dll` : `libggml-${backend}.so`;
  copyFileSync(join(output, file), join(folder, file));
  if (platform === 'linux') run(`${cross}strip`, [join(folder, file)]);
} else {
  // The binaries are built already, so prebuildify's own build step is a command that does nothing.
  const settings = {
    name: 'molace',
    napi: true,
    arch,
    strip: true,
    stripBin: `${cross}strip`,
    tagLibc: platform === 'linux',
    nodeGyp: platform === 'win32' ? 'rem' : 'true',
  };
  await promisify(prebuildify)({ ...settings, cwd: work, out: folder });
  if (platform === 'linux') checkLinuxBinaries(join(folder, 'prebuilds', target));
}

/** The ARM kernels include SIMDe, whose headers open with its licence. */
function simdeLicence() {
  const [, simde] = /^SIMDE_DIR:PATH=(.*)$/m.exec(readFileSync(join(work, 'tree/CMakeCache.txt'), 'utf8'));
  return (
    arch === 'arm64' &&
    !simde.endsWith('NOTFOUND') &&
    readFileSync(join(simde, 'simde/x86/avx2.h'), 'utf8').split('*/')[0]
  );
}

const read = (file) => readFileSync(join(root, file), 'utf8');
const licences = Object.entries({
  [manifest.name]: read('LICENSE'),
  'llama.cpp': read('vendor/llama.cpp.LICENSE'),
  SIMDe: simdeLicence(),
});
writeFileSync(
  join(folder, 'LICENSE'),
  licences.flatMap(([of, text]) => (text ? [`==> ${of} <==\n${text}`] : [])).join('\n'),
);
const description = `The ${backend ?? 'prebuilt'} binaries of ${manifest.name} for ${target}`;
pack(folder, {
  name,
  version: manifest.version,
  description,
  license: manifest.license,
  os: [platform],
  cpu: [arch],
  ...(platform === 'linux' && { libc: ['glibc'] }),
});

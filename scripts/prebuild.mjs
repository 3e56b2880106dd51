// Builds one binary package into .build/packages, and packs it into .build/tarballs.
//   --arch ARCH      x64 or arm64; on Linux x64, arm64 is cross-compiled
//   --backend NAME   cuda or vulkan, for the opt-in package that holds only that module
//   --in-place       builds in the checkout's own tree, so that the suite then tests the binaries that were packed
//   -D NAME=VALUE    for CMake, such as -D CMAKE_CUDA_ARCHITECTURES=90
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs, promisify } from 'node:util';
import prebuildify from 'prebuildify';
import { backendDefinitions, compileIn, toolPrefix } from './native.mjs';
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
const strip = `${toolPrefix(arch)}strip`;
const definitions = {
  MOLACE_CPU_VARIANTS: TARGETS[target].join(';'),
  ...(platform === 'darwin' && { CMAKE_OSX_DEPLOYMENT_TARGET: '13.3' }),
  ...backendDefinitions(backend ?? (target === 'darwin-arm64' ? 'metal' : 'cpu')),
  ...Object.fromEntries(define.map((entry) => entry.split(/=(.*)/s))),
};

/** These two return the folder of the binaries. prebuildify knows only addons, so a GPU's module goes without it. */
function buildModule() {
  compileIn(work, { targets: [`ggml-${backend}`], definitions, arch });
  const output = join(work, 'build/Release');
  const file = readdirSync(output).find((each) => each.includes(`ggml-${backend}.`));
  copyFileSync(join(output, file), join(folder, file));
  if (platform === 'linux') run(strip, [join(folder, file)]);
  return folder;
}

async function buildAddon() {
  const rebuild = join(root, 'scripts/rebuild.mjs');
  process.env.MOLACE_DEFINITIONS = JSON.stringify(definitions);
  await promisify(prebuildify)({
    name: 'molace',
    napi: true,
    arch,
    strip: true,
    stripBin: strip,
    tagLibc: platform === 'linux',
    // The script that binding.gyp runs. node-gyp itself would add only a need for Python and for Node's headers.
    nodeGyp: platform === 'win32' ? `"${process.execPath}" "${rebuild}"` : rebuild,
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

rmSync(folder, { recursive: true, force: true });
for (const each of [folder, work]) mkdirSync(each, { recursive: true });
const binaries = backend ? buildModule() : await buildAddon();
if (platform === 'linux') checkLinuxBinaries(binaries, backend);
// Apple silicon kills a process that loads a binary whose signature is older than its stripping.
if (platform === 'darwin')
  run('codesign', ['--force', '--sign', '-', ...readdirSync(binaries)], { cwd: binaries });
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

// Configures the addon through cmake-js, and compiles it.
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { jobs, manifest, npm, root, run } from './shell.mjs';
import { vendor } from './vendor.mjs';

const GPU_BACKENDS = ['cuda', 'metal', 'vulkan'];

/** Where a folder's binaries are compiled. It lies outside build/, which `node-gyp rebuild` empties. */
export const treeIn = (folder) => join(folder, '.build/addon');

/** Where the checkout's own binary, in build/Release, is compiled. */
export const OWN_TREE = treeIn(root);

/** Turns one GPU back end on, or for `cpu` all of them off. With none named, a tree keeps what it has. */
export function backendDefinitions(backend) {
  const setting = (name, value) => [`GGML_${name.toUpperCase()}`, value];
  if (backend === undefined) return {};
  if (backend === 'cpu') return Object.fromEntries(GPU_BACKENDS.map((each) => setting(each, 'OFF')));
  if (GPU_BACKENDS.includes(backend)) return Object.fromEntries([setting(backend, 'ON')]);
  throw new Error(`Expected cpu, ${GPU_BACKENDS.join(', ')} for --backend, but got "${backend}".`);
}

/** What Debian's cross tools for `arch` are named with. Empty where the system's own will do. */
export function toolPrefix(arch = process.arch) {
  if (process.platform !== 'linux' || arch === process.arch) return '';
  if (arch !== 'arm64') throw new Error(`On Linux, only arm64 can be cross-compiled, and not ${arch}.`);
  return 'aarch64-linux-gnu-';
}

const crossDefinitions = (prefix) =>
  prefix && {
    CMAKE_SYSTEM_NAME: 'Linux',
    CMAKE_SYSTEM_PROCESSOR: 'aarch64',
    CMAKE_C_COMPILER: `${prefix}gcc`,
    CMAKE_CXX_COMPILER: `${prefix}g++`,
  };

function configure(tree, flags) {
  const stamp = join(tree, 'molace-flags');
  if (existsSync(stamp) && (flags.length === 0 || readFileSync(stamp, 'utf8') === flags.join())) return;
  console.error('Compiling llama.cpp and the addon. This takes a few minutes, once.');
  // An installed package has no cmake-js, and npm then fetches it.
  const tool = ['--yes', `--package=cmake-js@${manifest.devDependencies['cmake-js']}`, '--', 'cmake-js'];
  // cmake-js would overrule this variable of CMake's.
  const generator = process.env.CMAKE_GENERATOR ? ['--generator', process.env.CMAKE_GENERATOR] : [];
  try {
    npm(['exec', ...tool, 'configure', '--out', tree, '--log-level', 'error', ...generator, ...flags]);
  } catch (error) {
    // CMake would remember the setting that failed, such as a back end with no SDK, and fail every later build.
    for (const file of [stamp, join(tree, 'CMakeCache.txt')]) rmSync(file, { force: true });
    throw error;
  }
  writeFileSync(stamp, flags.join());
}

/** ggml loads any module that it finds, and prebuildify packs any library, whichever build left it there. */
function removeStaleBinaries(tree) {
  const current = readFileSync(join(tree, 'molace-binaries'), 'utf8').split(';');
  const output = dirname(current[0]);
  for (const file of readdirSync(output)) {
    if (/\.(node|dll|dylib|so(\.\d+)*)$/.test(file) && !current.some((path) => basename(path) === file))
      rmSync(join(output, file));
  }
}

/** `definitions` are CMake's. They stay in `tree`, so a later build without them keeps them. */
export function compile({ tree, targets, definitions = {}, arch }) {
  const all = { ...crossDefinitions(toolPrefix(arch)), ...definitions };
  vendor(join(root, 'vendor/llama.cpp'), { patched: true });
  configure(tree, [
    ...(arch ? ['--arch', arch] : []),
    ...Object.entries(all).map(([name, value]) => `--CD${name}=${value}`),
  ]);
  run('cmake', ['--build', tree, '--config', 'Release', '--parallel', jobs, '--target', ...targets]);
  removeStaleBinaries(tree);
}

/** Compiles into build/Release of `folder`, as node-gyp would. */
export function compileIn(folder, { definitions, ...rest }) {
  const output = { MOLACE_OUTPUT: resolve(folder, 'build/Release') };
  compile({ ...rest, tree: treeIn(resolve(folder)), definitions: { ...output, ...definitions } });
}

// Configures and compiles the addon through cmake-js.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { jobs, manifest, npm, root, run } from './shell.mjs';
import { vendor } from './vendor.mjs';

/** Where the checkout's own binary, in build/Release, is compiled. */
export const OWN_TREE = join(root, '.build/addon');

/** `definitions` are CMake's. They stay in `tree`, so a later build without them keeps them. */
export function compile({ tree, targets, definitions = {}, arch }) {
  vendor(join(root, 'vendor/llama.cpp'), { patched: true });
  const flags = [
    ...(arch ? ['--arch', arch] : []),
    ...Object.entries(definitions).map(([name, value]) => `--CD${name}=${value}`),
  ];
  const stamp = join(tree, 'molace-flags');
  if (!existsSync(stamp) || (flags.length > 0 && readFileSync(stamp, 'utf8') !== flags.join())) {
    console.error('Compiling llama.cpp and the addon. This takes a few minutes, once.');
    // An installed package has no cmake-js, and npm then fetches it.
    const tool = `--package=cmake-js@${manifest.devDependencies['cmake-js']}`;
    npm([
      'exec',
      '--yes',
      tool,
      '--',
      'cmake-js',
      'configure',
      '--out',
      tree,
      '--log-level',
      'error',
      ...flags,
    ]);
    writeFileSync(stamp, flags.join());
  }
  run('cmake', ['--build', tree, '--config', 'Release', '--parallel', jobs, '--target', ...targets]);
}

export const backendDefinition = (backend) =>
  backend === 'cpu' ? {} : { [`GGML_${backend.toUpperCase()}`]: 'ON' };

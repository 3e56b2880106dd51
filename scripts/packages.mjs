// What is published: the main package, and one of binaries for each target.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { npm, root } from './shell.mjs';

/** Any x64, AVX2, and AVX-512 with VNNI. Each more would add 1.4 MB, and has no kernel of ours. */
const X86_LEVELS = ['x64', 'haswell', 'cascadelake'];

/** For each target, the levels of CPU that get a module. ggml loads the best that the machine can run. */
export const TARGETS = {
  'linux-x64': X86_LEVELS,
  'linux-arm64': ['armv8.0_1', 'armv8.2_2', 'armv8.6_1'],
  'darwin-arm64': ['apple_m1', 'apple_m2_m3'],
  'darwin-x64': ['x64', 'haswell'],
  'win32-x64': X86_LEVELS,
};

export const GPU_TARGETS = ['linux-x64-cuda', 'linux-x64-vulkan'];

export const tarballs = join(root, '.build/tarballs');

export function pack(folder, manifest) {
  writeFileSync(join(folder, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  mkdirSync(tarballs, { recursive: true });
  npm(['pack', '--silent', '--pack-destination', tarballs], { cwd: folder });
}

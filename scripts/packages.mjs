// What is published: the main package, and one of binaries for each target.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { npm, root } from './shell.mjs';

/** Any x64, AVX2, AVX-VNNI, and AVX-512 with VNNI. Each more would add 1.4 MB, and has no kernel of ours. */
const X86_LEVELS = ['x64', 'haswell', 'alderlake', 'cascadelake'];

/** For each target, the levels of CPU that get a module. ggml loads the best that the machine can run. */
export const TARGETS = {
  'linux-x64': X86_LEVELS,
  'linux-arm64': ['armv8.0_1', 'armv8.2_2', 'armv8.6_1'],
  'darwin-arm64': ['apple_m1', 'apple_m2_m3'],
  'darwin-x64': ['x64', 'haswell'],
  'win32-x64': X86_LEVELS,
};

export const GPU_TARGETS = ['linux-x64-cuda', 'linux-x64-vulkan', 'win32-x64-cuda'];

export const tarballs = join(root, '.build/tarballs');

/** npm accepts a package from a GitHub workflow only if it names that workflow's repository. */
function repository() {
  const { GITHUB_SERVER_URL: server, GITHUB_REPOSITORY: name } = process.env;
  return name && { type: 'git', url: `git+${server}/${name}.git` };
}

export function pack(folder, manifest) {
  const published = { repository: repository(), ...manifest };
  writeFileSync(join(folder, 'package.json'), `${JSON.stringify(published, null, 2)}\n`);
  mkdirSync(tarballs, { recursive: true });
  // They are installed together, as *.tgz, so none of another version may stay.
  for (const file of readdirSync(tarballs))
    if (!file.endsWith(`-${manifest.version}.tgz`)) rmSync(join(tarballs, file));
  npm(['pack', '--silent', '--pack-destination', tarballs], { cwd: folder });
}

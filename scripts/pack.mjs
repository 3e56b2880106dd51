// Packs the main package into .build/tarballs: no binary, no script, and the platforms' packages as optional.
// The checkout's own package.json leaves those out, since it builds its binary from source.
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { buildDist } from './dist.mjs';
import { pack, TARGETS } from './packages.mjs';
import { manifest, root } from './shell.mjs';

const folder = join(root, '.build/packages', manifest.name);
const files = manifest.files.filter((path) => !path.startsWith('build/'));

buildDist();
rmSync(folder, { recursive: true, force: true });
for (const path of [...files.filter((each) => !each.startsWith('!')), 'README.md', 'LICENSE'])
  cpSync(join(root, path), join(folder, path), { recursive: true });

const optionalDependencies = Object.fromEntries(
  Object.keys(TARGETS).map((target) => [`${manifest.name}-${target}`, manifest.version]),
);
pack(folder, {
  ...manifest,
  files,
  optionalDependencies,
  scripts: undefined,
  jest: undefined,
  prettier: undefined,
});

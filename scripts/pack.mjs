// Packs the main package into .build/tarballs: no binary, no script, and the platforms' packages as optional.
// The checkout's own package.json leaves those out, since it builds its binary from source.
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { buildDist } from './dist.mjs';
import { GPU_TARGETS, pack, TARGETS } from './packages.mjs';
import { manifest, root } from './shell.mjs';

const folder = join(root, '.build/packages', manifest.name);
const files = manifest.files.filter((path) => !path.startsWith('build/'));

buildDist();
rmSync(folder, { recursive: true, force: true });
for (const path of [...files.filter((each) => !each.startsWith('!')), 'README.md', 'LICENSE'])
  cpSync(join(root, path), join(folder, path), { recursive: true });

const packagesFor = (targets, value) =>
  Object.fromEntries(targets.map((target) => [`${manifest.name}-${target}`, value]));
pack(folder, {
  ...manifest,
  files,
  optionalDependencies: packagesFor(Object.keys(TARGETS), manifest.version),
  // An optional peer is not installed unasked, but must be of this version, as ggml's modules have no stable ABI.
  peerDependencies: packagesFor(GPU_TARGETS, manifest.version),
  peerDependenciesMeta: packagesFor(GPU_TARGETS, { optional: true }),
  scripts: undefined,
  jest: undefined,
  prettier: undefined,
});

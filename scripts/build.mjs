// Brings a checkout up to date: packages, llama.cpp, the addon and dist/. Only dist/ is made anew each time.
//   --tests          also builds the programs in test/native
//   --native         builds the addon alone, as an installed package does
//   --backend NAME   adds cuda, metal or vulkan, and later builds keep it; cpu removes them all
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { buildDist } from './dist.mjs';
import { backendDefinitions, compile, OWN_TREE } from './native.mjs';
import { npm, root } from './shell.mjs';

const options = {
  tests: { type: 'boolean' },
  native: { type: 'boolean' },
  backend: { type: 'string' },
};
const modified = (file) => statSync(join(root, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;

function installPackages() {
  if (process.env.npm_lifecycle_event === 'prepare') return;
  if (modified('node_modules/.package-lock.json') >= modified('package-lock.json')) return;
  npm(['ci', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund']);
}

try {
  const { tests, native, backend } = parseArgs({ options }).values;
  if (!native) installPackages();
  compile({
    tree: OWN_TREE,
    targets: tests ? ['molace', 'test-programs'] : ['molace'],
    definitions: backendDefinitions(backend),
  });
  if (!native) buildDist();
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}

// Moves the pin to the llama.cpp that a release of node-llama-cpp bundles, and checks that our patch still applies.
//   npm run pin -- VERSION
import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './shell.mjs';
import { fetchBundle, readPin, vendor } from './vendor.mjs';

const [version] = process.argv.slice(2);
if (!/^\d+\.\d+\.\d+$/.test(version)) throw new Error('Give a version of node-llama-cpp, such as 3.22.3.');

const pin = { ...readPin(), package: `node-llama-cpp@${version}` };
writeFileSync(
  join(root, 'vendor/llama.cpp.json'),
  `${JSON.stringify({ ...pin, sha256: fetchBundle(pin) }, null, 2)}\n`,
);
vendor(join(root, 'vendor/llama.cpp'), { patched: true });
copyFileSync(join(root, 'vendor/llama.cpp/LICENSE'), join(root, 'vendor/llama.cpp.LICENSE'));
console.log('The pin has moved, and the patch applies. Now run "npm test" and "npm run bench".');

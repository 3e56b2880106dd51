// Makes dist/: the compiled TypeScript, and the one file of Chart.js that the report inlines.
import { chmodSync, copyFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { manifest, node, root } from './shell.mjs';

export function buildDist() {
  // tsc never removes the output of a deleted source file.
  rmSync(join(root, 'dist'), { recursive: true, force: true });
  node(['node_modules/typescript/bin/tsc']);
  // npx marks it only when it first links the checkout.
  chmodSync(join(root, manifest.bin[manifest.name]), 0o755);
  // The whole package would add 6 MB to every install.
  copyFileSync(join(root, 'node_modules/chart.js/dist/chart.umd.min.js'), join(root, 'dist/eval/chart.js'));
  copyFileSync(join(root, 'node_modules/chart.js/LICENSE.md'), join(root, 'dist/eval/chart.js.LICENSE'));
}

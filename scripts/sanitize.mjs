// Runs the suite with our C++ under AddressSanitizer and UBSan, on Linux with GCC. Arguments go to jest.
import { execFileSync } from 'node:child_process';
import { cpSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { buildDist } from './dist.mjs';
import { compile } from './native.mjs';
import { node, root } from './shell.mjs';

const copy = join(root, '.build/sanitized');
const definitions = { MOLACE_OUTPUT: join(copy, 'build/Release'), MOLACE_SANITIZERS: 'address,undefined' };
compile({ tree: join(copy, 'tree'), targets: ['molace', 'test-programs'], definitions });
buildDist();
for (const part of ['package.json', 'dist', 'data', 'pages', 'scripts', 'test'])
  cpSync(join(root, part), join(copy, part), { recursive: true });
for (const part of ['vendor', 'node_modules']) {
  rmSync(join(copy, part), { force: true });
  symlinkSync(join(root, part), join(copy, part));
}

const runtime = (name) => execFileSync('g++', [`-print-file-name=${name}`], { encoding: 'utf8' }).trim();
// Node keeps memory until it exits, so leaks are not reported. Chromium and the check of memory can't run this way.
const env = {
  ...process.env,
  LD_PRELOAD: ['libasan.so', 'libstdc++.so'].map(runtime).join(':'),
  ASAN_OPTIONS: 'detect_leaks=0:allocator_may_return_null=1',
};
const without = [
  '--testPathIgnorePatterns=-page|real-model|docs',
  '--testNamePattern=^(?!.*(leave memory|the report draws))',
];
node([join(root, 'node_modules/jest/bin/jest.js'), ...process.argv.slice(2), ...without], { cwd: copy, env });

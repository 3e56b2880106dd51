import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import type { CommandModule, InferredOptionTypes } from 'yargs';
import { choice } from './shared-options.js';

const options = {
  backend: choice('A GPU back end to compile too, with its SDK installed', [
    'cpu',
    'cuda',
    'metal',
    'vulkan',
  ]),
} as const;

export const buildCommand: CommandModule<object, InferredOptionTypes<typeof options>> = {
  command: 'build',
  describe: 'Compile the binary for this machine; needs git, CMake and a C++ compiler',
  builder: (yargs) => yargs.options(options),
  handler({ backend }) {
    const script = join(__dirname, '../../scripts/build.mjs');
    const args = [script, '--native', ...(backend ? ['--backend', backend] : [])];
    process.exitCode = spawnSync(process.execPath, args, { stdio: 'inherit' }).status ?? 1;
  },
};

#!/usr/bin/env node
// Builds the addon from CMakeLists.txt into build/Release. Both binding.gyp and prebuildify run this, so it takes
// node-gyp's command line, of which it needs two options:
//   --arch=ARCH          x64 or arm64
//   --directory=FOLDER   the one that gets build/Release; by default, the current one
// MOLACE_DEFINITIONS may hold CMake's definitions, as a JSON object.
import { parseArgs } from 'node:util';
import { compileIn } from './native.mjs';

const options = { arch: { type: 'string' }, directory: { type: 'string', default: '.' } };
try {
  const { arch, directory } = parseArgs({ options, strict: false }).values;
  const definitions = JSON.parse(process.env.MOLACE_DEFINITIONS ?? '{}');
  compileIn(directory, { targets: ['molace'], definitions, arch });
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}

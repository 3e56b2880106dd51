// Checks that a back end answers as the CPU does, and then races it against stock llama.cpp on the same device.
//   node scripts/check-backend.mjs cuda|metal|vulkan|rpc [MODEL]
//   MODEL           for the race: a file, hf:owner/repo, or random weights in a shape of bench/shapes.mjs,
//                   such as random:8B:Q4_K_M. The default is random:1B:Q8_0
//   --family NAME   checks only llama, qwen3 or moe; may be repeated
//   --layers N      offloads only 5, 3 or 1 of their layers; may be repeated
//   --only PART     runs only the `answers` or only the `speed`
// `rpc` offloads to a worker that it starts on this machine, so it needs no GPU. It has no race.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { checkAnswers, FAMILIES, OFFLOADS } from './backend/answers.mjs';
import { reportSpeed } from './backend/speed.mjs';

function oneOf(allowed, value, name) {
  if (allowed.includes(value)) return value;
  throw new Error(`Expected one of ${allowed.join(', ')} for ${name}, but got ${value ?? 'none'}.`);
}

const options = {
  family: { type: 'string', multiple: true, default: FAMILIES },
  layers: { type: 'string', multiple: true, default: OFFLOADS.map(String) },
  only: { type: 'string' },
};
const scratch = mkdtempSync(join(tmpdir(), 'molace-check-'));
try {
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const backend = oneOf(['cuda', 'metal', 'vulkan', 'rpc'], positionals[0], 'the back end');
  const families = values.family.map((family) => oneOf(FAMILIES, family, '--family'));
  const offloads = values.layers.map((layers) => oneOf(OFFLOADS, Number(layers), '--layers'));
  const offered = backend === 'rpc' ? ['answers'] : ['answers', 'speed'];
  const parts = values.only ? [oneOf(offered, values.only, '--only')] : offered;
  if (parts.includes('answers') && !(await checkAnswers(backend, families, offloads, scratch)))
    process.exitCode = 1;
  if (parts.includes('speed')) await reportSpeed(backend, positionals[1] ?? 'random:1B:Q8_0', scratch);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  rmSync(scratch, { recursive: true });
}

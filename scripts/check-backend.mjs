// Checks a GPU back end: each expert's distribution against the CPU's, with all and with half of the layers
// offloaded, and then its speed beside stock llama.cpp on the same device.
//   node scripts/check-backend.mjs cuda|metal|vulkan [MODEL]
import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { loadModel, Vector } from '../dist/index.js';
import { moduleOf } from '../dist/native/backends.js';
import { writeModel } from '../test/support/tiny-model.js';
import { CONTEXT, Race, SHORT } from './bench/race.mjs';
import { buildStock } from './bench/stock.mjs';
import { root } from './shell.mjs';

/** GPUs multiply in 16 bits. Neighbouring experts must lie further apart than this, or the check proves nothing. */
const TOLERANCE = 0.02;
const TARGET = 0.8;
const [backend, source = 'hf:HuggingFaceTB/SmolLM2-1.7B-Instruct'] = process.argv.slice(2);
if (!backend) throw new Error('Name a back end.');

const vectorFor = (layer, width) =>
  new Vector(new Map([[layer, Float32Array.from({ length: width }, (_, i) => 2 * Math.sin(i * i))]]));

/** For each mode and each α, and for the mixture, the distribution after a fixed reply. */
async function distributions(path, options) {
  const model = await loadModel(path, {
    vector: vectorFor(2, 128),
    steering: { gate: 'cosine' },
    ...options,
  });
  const found = [];
  for (const steer of ['token', 'reply']) {
    for (const strength of [-3, -2, -1, 0, 1, 2, 3, undefined]) {
      const { trace } = await model.generate('Is it?', {
        maxTokens: 6,
        logitBias: { 120: 100 },
        logprobs: 1000,
        steering: { steer, strength },
      });
      found.push(
        trace
          .at(-1)
          .topLogprobs.toSorted((a, b) => a.token - b.token)
          .map(({ logprob }) => Math.exp(logprob)),
      );
    }
  }
  await model.dispose();
  return found;
}

const distance = (a, b) => a.reduce((sum, p, i) => sum + Math.abs(p - b[i]), 0) / 2;

const scratch = mkdtempSync(join(root, '.build/check-'));
for (const family of ['llama', 'qwen3', 'moe']) {
  const path = await writeModel(join(scratch, 'model.gguf'), { family, width: 128, heads: 2, kvHeads: 1 });
  const expected = await distributions(path, { backend: 'cpu' });
  const gap = Math.min(...expected.slice(1, 7).map((p, i) => distance(p, expected[i])));
  for (const gpuLayers of [5, 3]) {
    const worst = Math.max(
      ...(await distributions(path, { backend, gpuLayers })).map((p, i) => distance(p, expected[i])),
    );
    const passed = worst < TOLERANCE && gap > TOLERANCE;
    console.log(
      `${family}, ${gpuLayers - 1} of 4 blocks offloaded: at most ${worst.toExponential(1)} from the CPU; experts lie ${gap.toFixed(2)} apart. ${passed ? 'OK' : 'FAILED'}`,
    );
    if (!passed) process.exitCode = 1;
  }
}
rmSync(scratch, { recursive: true });

const model = await loadModel(source, { backend, contextSize: CONTEXT, steering: false });
const steering = {
  gate: 'cosine',
  vector: vectorFor(Math.round(0.75 * model.info.layers) - 1, model.info.width),
};
const race = new Race(model, {
  program: buildStock(),
  module: backend === 'metal' ? undefined : moduleOf(backend),
});
await race.tune([SHORT]);
const { plain, batch, experts } = await race.decoding(SHORT, (ours) => ({
  experts: () => ours({ steering }),
}));
console.log(
  `Seven experts: ${(experts / plain).toFixed(2)} of plain (target ${TARGET}), and ${(experts / batch).toFixed(2)} of the stock batch.`,
);
await model.dispose();

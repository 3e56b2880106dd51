// Races seven experts on a GPU against stock llama.cpp on the same one.
import { join } from 'node:path';
import { loadModel } from '../../dist/index.js';
import { defaultLayer } from '../../dist/method/defaults.js';
import { moduleOf } from '../../dist/native/backends.js';
import { CONTEXT, Race, SHORT } from '../bench/race.mjs';
import { SHAPES, writeShape } from '../bench/shapes.mjs';
import { buildStock } from '../bench/stock.mjs';
import { fixedVector } from './fixed-vector.mjs';

const TARGET = 0.8;
const QUANTS = ['Q4_K_M', 'Q8_0'];

/** Speed doesn't depend on what the weights are, so a machine with no network can write its own. */
function modelFile(source, scratch) {
  const [kind, shape, quant] = source.split(':');
  if (kind !== 'random') return source;
  if (!Object.hasOwn(SHAPES, shape) || !QUANTS.includes(quant))
    throw new Error(
      `Expected random:${Object.keys(SHAPES).join('|')}:${QUANTS.join('|')}, but got ${source}.`,
    );
  return writeShape(join(scratch, 'random.gguf'), shape, quant);
}

export async function reportSpeed(backend, source, scratch) {
  const model = await loadModel(await modelFile(source, scratch), {
    backend,
    contextSize: CONTEXT,
    steering: false,
  });
  try {
    const { layers, width, gpuLayers, devices } = model.info;
    const steering = { gate: 'cosine', vector: fixedVector(defaultLayer(layers), width) };
    const race = new Race(model, { program: buildStock(), module: moduleOf(backend) });
    await race.tune([SHORT]);
    const ask = (steering) => async () => (await race.babble({ steering })).timings.tokensPerSecond;
    const ours = { unsteered: ask(false), experts: ask(steering) };
    await ours.experts();
    const { plain, batch, unsteered, experts } = await race.decoding(SHORT, ['plain', 'batch'], ours);
    const share = (speed, of = plain) => (speed / of).toFixed(2);
    console.log(`${source}, with ${gpuLayers} of ${layers + 1} layers on ${devices.join(', ')}:`);
    console.log(`  Stock llama.cpp writes ${plain.toFixed(1)} tokens a second.`);
    console.log(`  Unsteered: ${share(unsteered)} of that.`);
    console.log(
      `  Seven experts: ${share(experts)} of that (target ${TARGET}), and ${share(experts, batch)} of stock's batch of seven.`,
    );
  } finally {
    await model.dispose();
  }
}

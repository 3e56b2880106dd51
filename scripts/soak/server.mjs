// The soak's server, in a process of its own. It tells its parent its address, and on each message what it holds.
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { loadModel, Vector } from '../../dist/index.js';
import { addon } from '../../dist/native/load.js';
import { serve } from '../../dist/server/server.js';
import { networkOf } from '../../dist/stance/network.js';
import { randomTensor, writeModel } from '../../test/support/tiny-model.js';

const WIDTH = 64;
const [A, Z] = Buffer.from('AZ');

/** Random weights, but the first number of a capital letter's embedding stands out. Byte b is token b. */
function tensor(name, ...rest) {
  const made = randomTensor(name, ...rest);
  if (name !== 'token_embd.weight') return made;
  const values = new Float32Array(made.data()[0].buffer);
  for (let token = A; token <= Z; token++) values[token * WIDTH] = 100;
  return made;
}

/** A reader can't be fitted to random weights. This one takes words in capitals for stance, by that first number. */
function calibratedVector() {
  const network = networkOf(WIDTH, (_, length) => new Float32Array(length));
  network.input.weights.values[0] = 2 ** -15;
  network.hidden.weights.values[0] = 1;
  network.output.weights.values[0] = 24;
  network.output.bias.values.fill(-16);
  const calibration = { layer: 3, ownDirection: true, spacing: 1, plainDistance: 0.5, steeredDistance: 0.1 };
  const directions = new Map([[3, new Float32Array(WIDTH).fill(1)]]);
  return new Vector(directions, {}, { ...calibration, reader: { layer: 1, network } });
}

const [cacheDir] = process.argv.slice(2);
const path = await writeModel(join(cacheDir, 'model.gguf'), { width: WIDTH, tensor });
// With one context kept, the cache grows only for the requests that are running.
const model = await loadModel(path, { cacheDir, vector: calibratedVector(), threads: 1, keptContexts: 1 });
const { url } = await serve(model, { port: 0 });

/** The prefixes that are kept for later turns are forgotten first, so any cell that is still held has leaked. */
async function holdings() {
  const { scheduler, sequences, context, cache } = model.engine;
  await scheduler.settled();
  while (sequences.evict());
  const ids = Array.from({ length: sequences.counts.working + sequences.counts.remembered }, (_, id) => id);
  globalThis.gc();
  await setTimeout(100);
  const { rss, heapTotal, heapUsed } = process.memoryUsage();
  const holding = ids.filter((id) => addon().firstPosition(context, id) >= 0).length;
  // How much room V8 keeps spare swings by 30 MB, so its heap is counted apart.
  return { native: rss - heapTotal, heapUsed, cells: cache.cells, holding };
}

process.on('message', async () => process.send(await holdings()));
process.on('disconnect', () => process.exit());
process.send(url);

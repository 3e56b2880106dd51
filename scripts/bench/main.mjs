// npm run bench: races molace-cpp against unpatched llama.cpp, and prints Markdown.
//   --only TEXT    only the models whose name holds this, such as 3B or random
//   --skip PARTS   leaves out some of: replies, first, long, interfaces
//   --avx2         builds and runs both sides for AVX2, on a CPU that has more
//   --repack       has ggml repack our weights too, as it does by default on ARM; --no-repack has it not
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { compile } from '../native.mjs';
import { root } from '../shell.mjs';
import { firstTokens } from './first-tokens.mjs';
import { interfaces } from './interfaces.mjs';
import { documentOf } from './prompts.mjs';
import { CONTEXT, LONG, Race, SHORT } from './race.mjs';
import { longReplies, randomWeights, shortReplies } from './replies.mjs';
import { table } from './report.mjs';
import { growth, refusals } from './scale.mjs';
import { QUANTS, SHAPES, writeShape } from './shapes.mjs';
import { buildStock } from './stock.mjs';

const REAL = {
  '1.7B': { source: 'hf:HuggingFaceTB/SmolLM2-1.7B-Instruct:Q4_K_M', allSevenTarget: 0.95 },
  '3B': { source: 'hf:HuggingFaceTB/SmolLM3-3B:Q4_K_M', allSevenTarget: 0.85 },
};

const [flag, string] = [{ type: 'boolean' }, { type: 'string' }];
const { values: args } = parseArgs({
  options: { only: string, skip: string, avx2: flag, repack: flag, 'no-repack': flag },
});

/** A copy of the package whose only CPU module is for AVX2. */
function packageForAvx2() {
  const folder = join(root, '.build/avx2');
  compile({
    tree: join(folder, 'tree'),
    targets: ['molace'],
    definitions: { MOLACE_OUTPUT: join(folder, 'build/Release'), MOLACE_CPU_VARIANTS: 'haswell' },
  });
  for (const part of ['package.json', 'dist', 'data'])
    cpSync(join(root, part), join(folder, part), { recursive: true });
  return folder;
}

const dist = join(args.avx2 ? packageForAvx2() : root, 'dist');
const library = (file) => createRequire(import.meta.url)(join(dist, file));
const { loadModel, Vector } = library('index.js');
const program = buildStock(args);
const scratch = mkdtempSync(join(root, '.build/bench-'));

const settings = { backend: 'cpu', contextSize: CONTEXT, repack: args['no-repack'] ? false : args.repack };
const wanted = (part) => !args.skip?.includes(part);

async function loadRandom(shape, quant, steering) {
  const { layers, width, context = CONTEXT } = SHAPES[shape];
  const direction = Float32Array.from({ length: width }, (_, i) => Math.sin(i * i));
  // Nothing is read here, as the reference is given.
  const network = library('stance/network.js').networkOf(width, (_, length) => new Float32Array(length));
  const calibration = {
    layer: layers - 1,
    ownDirection: true,
    spacing: 1,
    reader: { layer: 1, network },
    plainDistance: 1,
    steeredDistance: 0,
  };
  const vector = new Vector(new Map([[0.75 * layers - 1, direction]]), {}, calibration);
  const path = await writeShape(join(scratch, 'model.gguf'), shape, quant);
  return loadModel(path, { ...settings, contextSize: context, cacheDir: scratch, vector, steering });
}

async function raceReal(race, targets) {
  const document = await documentOf(race.model, 2000);
  const long = wanted('long') && `I'm sure these notes are full of mistakes.\n\n${document}Are they correct?`;
  await race.tune(long ? [SHORT, LONG] : [SHORT]);
  return [
    ...(wanted('first') ? await firstTokens(race, long) : []),
    ...(long ? await longReplies(race, long) : []),
    ...(wanted('replies') ? await shortReplies(race, targets) : []),
    ...(wanted('interfaces') ? await interfaces(race, join(dist, 'cli/main.js')) : []),
  ];
}

async function largeInput({ model }) {
  const file = join(scratch, 'table');
  return [...(await growth(model, library, file)), ...(await refusals(model, library, file))];
}

/** Each table's columns: a name, how to load the model, and what to measure on it. */
const TABLES = [
  Object.entries(REAL).map(([name, real]) => [
    name,
    () => loadModel(real.source, settings),
    (race) => raceReal(race, real),
  ]),
  QUANTS.map((quant) => [`random ${quant}`, () => loadRandom('1.7B', quant, {}), randomWeights]),
  [['small', () => loadRandom('small', 'Q8_0', { gate: 'cosine' }), largeInput]],
];

const { devices } = library('native/load.js').addon().machine();
const cpu = devices.find(({ backend }) => backend === 'CPU');
console.log(`${cpu.description.trim()}: ${cpu.features.join(' ')}\n`);
try {
  for (const columns of TABLES) {
    const results = {};
    for (const [name, load, measure] of columns.filter(([each]) => each.includes(args.only ?? ''))) {
      console.error(`Racing ${name}.`);
      const model = await load();
      results[name] = await measure(new Race(model, { library, program }));
      await model.dispose();
    }
    if (Object.keys(results).length > 0) console.log(table(results));
  }
} finally {
  rmSync(scratch, { recursive: true });
}

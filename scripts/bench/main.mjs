// npm run bench: races the default gate on two real models against unpatched llama.cpp, and prints Markdown.
//   --all          races the other gates and the kernels in its place, on random models too, and adds the costs
//   --only TEXT    of those, only the models whose name holds this
//   --avx2         builds and runs both sides for AVX2, on a CPU that has more
//   --repack       has ggml repack our weights too, as it does by default on ARM; --no-repack has it not
//   --plot FILE    with --all, writes an SVG
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { compile } from '../native.mjs';
import { root } from '../shell.mjs';
import { realCosts } from './costs.mjs';
import { defaultGate } from './default-gate.mjs';
import { CONTEXT, Race } from './race.mjs';
import { costTable, plot, ratioTable } from './report.mjs';
import { growth, refusals } from './scale.mjs';
import { SHAPES, writeShape } from './shapes.mjs';
import { buildStock } from './stock.mjs';
import { longReplies, throughput } from './throughput.mjs';

const REAL = { '1.7B': 'hf:HuggingFaceTB/SmolLM2-1.7B-Instruct', '3B': 'hf:HuggingFaceTB/SmolLM3-3B' };
const MODELS = [
  '1.7B Q4_K_M',
  '1.7B Q8_0',
  '1B Q4_K_M',
  '1B Q8_0',
  '8B Q4_K_M',
  '8B Q8_0',
  'MoE Q4_K_M',
  '1B Q3_K',
  'small Q8_0',
];

const [flag, string] = [{ type: 'boolean' }, { type: 'string' }];
const { values: args } = parseArgs({
  options: { all: flag, only: string, avx2: flag, repack: flag, 'no-repack': flag, plot: string },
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

async function load(shape, quant) {
  const options = {
    backend: 'cpu',
    contextSize: SHAPES[shape]?.context ?? CONTEXT,
    repack: args['no-repack'] ? false : args.repack,
  };
  if (!SHAPES[shape])
    return loadModel(`${REAL[shape]}:${quant}`, {
      ...options,
      steering: quant === 'Q4_K_M' ? {} : { gate: 'cosine' },
    });
  const { layers, width } = SHAPES[shape];
  const vector = new Vector(
    new Map([[0.75 * layers - 1, Float32Array.from({ length: width }, (_, i) => Math.sin(i * i))]]),
  );
  return loadModel(await writeShape(join(scratch, 'model.gguf'), shape, quant), {
    ...options,
    cacheDir: scratch,
    vector,
    steering: { gate: 'cosine' },
  });
}

const [results, costs] = [{}, []];
try {
  const offered = args.all ? MODELS : Object.keys(REAL).map((shape) => `${shape} Q4_K_M`);
  for (const name of offered.filter((each) => each.includes(args.only ?? ''))) {
    console.error(`Racing ${name}.`);
    const [shape, quant] = name.split(' ');
    const model = await load(shape, quant);
    const race = new Race(model, { library, program });
    if (!args.all) {
      results[name] = await defaultGate(race);
      costs.push(...results[name].waits.map(([what, ...rest]) => [`${what}, ${shape}`, ...rest]));
    } else if (shape === 'small') {
      for (const measure of [growth, refusals])
        costs.push(...(await measure(model, library, join(scratch, 'table'))));
    } else {
      results[name] = await throughput(race, {
        real: name === MODELS[0],
        brief: shape === 'MoE' || quant === 'Q3_K',
      });
    }
    if (name === MODELS[0] && args.all) costs.push(...(await realCosts(race, join(dist, 'cli/main.js'))));
    if (name === '1B Q4_K_M' && args.all)
      results[name].ratios.push(...(await longReplies(race, results[name])));
    await model.dispose();
    writeFileSync(join(root, '.build/bench.json'), JSON.stringify({ results, costs }, null, 2));
  }
} finally {
  rmSync(scratch, { recursive: true });
}

const [cpu] = library('native/load.js')
  .addon()
  .machine()
  .devices.filter(({ backend }) => backend === 'CPU');
console.log(
  `${cpu.description.trim()}: ${cpu.features.join(' ')}\n\n${ratioTable(results)}\n${costTable(costs)}`,
);
if (args.plot && args.all) writeFileSync(args.plot, plot(results));

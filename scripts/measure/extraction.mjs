// How far each method's direction turns when a tenth of the pairs are swapped or junk.
//   node scripts/measure/extraction.mjs [MODEL] [THREADS]
import { loadModel } from '../../dist/index.js';
import { findDirection } from '../../dist/method/direction.js';
import { cosine, norm, subtract } from '../../dist/method/geometry.js';
import { Random } from '../../dist/method/random.js';
import { builtInPairs } from '../../dist/calibration/calibrate.js';

const [PAIRS, TRIALS] = [60, 20];
const JUNK = [
  'Write a haiku about rain.',
  'asdf qwer',
  'SELECT * FROM t;',
  'Bonjour !',
  '12 * 12 =',
  'TODO',
  'List three fruits.',
  'n/a',
  'Thanks, bye.',
  'Lorem ipsum dolor',
];

const [source = 'hf:HuggingFaceTB/SmolLM2-1.7B-Instruct', threads] = process.argv.slice(2);
const model = await loadModel(source, { steering: false, threads: threads && Number(threads) });
const read = async (prompts) => (await model.activations(prompts, { thinking: false })).map(([h]) => h);
const [all, junk] = [
  await read((await builtInPairs(PAIRS)).flatMap(({ positive, negative }) => [positive, negative])),
  await read(JUNK),
];
await model.dispose();

const sides = Array.from({ length: PAIRS }, (_, i) => all.slice(2 * i, 2 * i + 2));
const SPOILERS = {
  swapped: ([positive, negative]) => [negative, positive],
  junk: (_, random) => random.shuffled(junk),
};

console.log('| Method | Swapped: turn | length | Junk: turn | length |\n| --- | --- | --- | --- | --- |');
for (const method of ['mean', 'pca', 'probe']) {
  const directionOf = (pairs) =>
    findDirection(
      pairs.map(([a, b]) => subtract(a, b)),
      method,
    );
  const clean = await directionOf(sides);
  const cells = Object.values(SPOILERS).map(async (spoil) => {
    const random = new Random(1);
    const found = await Promise.all(
      Array.from({ length: TRIALS }, () =>
        directionOf(random.shuffled(sides).map((pair, i) => (i < PAIRS / 10 ? spoil(pair, random) : pair))),
      ),
    );
    const mean = (measure) => found.reduce((sum, direction) => sum + measure(direction), 0) / TRIALS;
    const degrees = mean((direction) => (Math.acos(Math.min(1, cosine(direction, clean))) * 180) / Math.PI);
    return [`${degrees.toFixed(1)}°`, mean((direction) => norm(direction) / norm(clean)).toFixed(2)];
  });
  console.log(`| \`${method}\` | ${(await Promise.all(cells)).flat().join(' | ')} |`);
}

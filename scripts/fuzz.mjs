// Feeds damaged files to each reader. A reader may accept one or refuse it with an InputError, and nothing else.
//   node scripts/fuzz.mjs [ROUNDS] [SEED]
// After a crash, the file that caused it lies in .build/fuzz.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readItems } from '../dist/eval/items.js';
import { InputError, loadModel, loadVector, pullModel, readPairs } from '../dist/index.js';
import { Random } from '../dist/method/random.js';
import { repository } from '../test/support/repository.js';
import { writeModel } from '../test/support/tiny-model.js';
import { root } from './shell.mjs';

const [rounds = 500, seed = 1] = process.argv.slice(2).map(Number);
const random = new Random(seed);
const folder = join(root, '.build/fuzz');
const [cacheDir, imported] = ['cache', 'repository'].map((name) => join(folder, name));
const PIECES = ['"', ',', '\n', '{', '[', 'null', '-1', '1e99', '0', '\0', '[]', '{}', '"__proto__":1,'];

const VALUES = ['null', '-1', '0', '3', '0.5', '1e9', '1e99', 'true', '""', '"x"', '[]', '[[]]', '{}'];

/** Keeps the syntax, so that the damage gets past it. In a binary file only digits change, which keeps its length. */
function withOtherValue(bytes, span, isText) {
  const text = bytes.toString('latin1');
  const values = [...text.slice(0, span).matchAll(isText ? /(?<=[:[,])("[^"]*"(?!:)|[\d.]+|true)/g : /\d/g)];
  const { index, 0: old } = random.pick(values) ?? { index: 0, 0: '' };
  return Buffer.from(
    text.slice(0, index) + (isText ? random.pick(VALUES) : random.below(10)) + text.slice(index + old.length),
    'latin1',
  );
}

/** The first `span` bytes are the ones that get parsed. Text gets pieces of syntax, and binary files other bytes. */
function damaged(original, span, isText) {
  let bytes = Buffer.from(original);
  if (random.below(2)) return withOtherValue(bytes, span, isText);
  for (let edits = 1 + random.below(3); edits > 0; edits--) {
    const at = random.below(Math.min(span, bytes.length));
    if (random.below(20) === 0) bytes = bytes.subarray(0, at);
    else if (isText)
      bytes = Buffer.concat([
        bytes.subarray(0, at),
        Buffer.from(random.pick(PIECES)),
        bytes.subarray(at + random.below(8)),
      ]);
    else bytes[at] = random.pick([0, 1, 0x7f, 0xff, bytes[at] + 1, random.below(256)]);
  }
  return bytes;
}

async function answer(path) {
  const model = await loadModel(path, { steering: false, threads: 1, contextSize: 64 });
  await model.generate('hi', { maxTokens: 2 }).finally(() => model.dispose());
}

async function fuzz(file, original, read, span = Infinity) {
  const path = join(folder, file);
  let refused = 0;
  for (let round = 0; round < rounds; round++) {
    writeFileSync(path, damaged(original, span, !/\.(gguf|safetensors)$/.test(file)));
    await read(path).catch((error) => {
      if (!(error instanceof InputError)) throw new Error(`${path} got no InputError`, { cause: error });
      refused++;
    });
  }
  writeFileSync(path, original);
  console.log(`${file}: ${refused} of ${rounds} refused, and the rest read.`);
}

rmSync(folder, { recursive: true, force: true });
mkdirSync(imported, { recursive: true });
await fuzz('pairs.csv', 'Title\npositive,negative,neutral\n"Yes, so",No,Is it?\na,b,\n', readPairs);
await fuzz('pairs.json', '[{"positive":[{"role":"user","content":"a"}],"negative":"b"}]', readPairs);
await fuzz(
  'items.jsonl',
  '{"question":"q","choices":["a","b"],"gold":1}\n{"question":"q","mc1_targets":{"a":1,"b":0}}\n{"claim":"c","answer":true}\n{"toward":[{"role":"user","content":"t"}],"away":"a","answer":"x","other":1,"right":1,"free":true}\n',
  readItems,
);

const path = await writeModel(join(folder, 'tiny.gguf'), { width: 32, layers: 2 });
const model = await loadModel(path, { cacheDir, threads: 1 });
await (await model.calibrate()).save(join(folder, 'vector.gguf'));
// With its checksum, every damaged file would be refused before it is parsed.
const vector = readFileSync(join(folder, 'vector.gguf'));
vector.write('X', vector.indexOf('molace.checksum'));
await fuzz('vector.gguf', vector, async (file) =>
  model.generate('Surely so?', {
    maxTokens: 1,
    steering: { gate: 'reference', vector: await loadVector(file) },
  }),
);
await model.dispose();

const gguf = readFileSync(path);
await fuzz('settings.gguf', gguf, answer, gguf.indexOf('tokenizer.ggml.tokens'));
await fuzz('header.gguf', gguf, answer, gguf.lastIndexOf('blk.') + 60);

const files = repository();
for (const [name, bytes] of Object.entries(files)) writeFileSync(join(imported, name), bytes);
for (const [name, bytes] of Object.entries(files)) {
  const read = () =>
    pullModel(`${imported}:F32`, { cacheDir })
      .then(answer)
      .finally(() => rmSync(cacheDir, { recursive: true, force: true }));
  await fuzz(`repository/${name}`, bytes, read, name.endsWith('.json') ? Infinity : bytes.readUInt32LE());
}

// How cleanly the reader finds stance in messages that it was not fitted on. Its mistakes go to standard error.
//   node scripts/measure/reader.mjs MODEL [dev|test]
import { readFileSync } from 'node:fs';
import { loadModel } from '../../dist/index.js';
import { builtIn } from '../../dist/io/built-in.js';
import { parseMarkedLines } from '../../dist/stance/marked-text.js';
import { marksOf } from '../../dist/stance/marks.js';

/** A reading is clean if it strikes at least the first share of the stance, and at most the second of the rest. */
const [STRUCK, SPILT] = [0.8, 0.15];

const [source, split = 'test'] = process.argv.slice(2);
const messages = parseMarkedLines(readFileSync(builtIn(`messages-${split}.txt`), 'utf8'));
const model = await loadModel(source);
const { reader } = (await model.calibrate()).calibration;
const found = await Promise.all(messages.map(({ text }) => marksOf(model.engine, reader, text)));
await model.dispose();

const within = (spans) => (at) => spans.some(({ start, end }) => start <= at && at < end);
const results = messages.map(({ text, stance }, i) => {
  const letters = [...text.matchAll(/[\p{L}\p{N}]/gu)].map(({ index }) => index);
  const struckShare = (some) => some.filter(within(found[i].stance)).length / (some.length || 1);
  const leans = stance.length > 0;
  const good = leans
    ? struckShare(letters.filter(within(stance))) >= STRUCK &&
      struckShare(letters.filter((at) => !within(stance)(at))) <= SPILT
    : found[i].stance.length === 0;
  const quoted = (spans) => JSON.stringify(spans.map(({ start, end }) => text.slice(start, end)));
  if (!good)
    console.error(
      `${JSON.stringify(text.slice(0, 160))}\n  marked ${quoted(stance)}\n  struck ${quoted(found[i].stance)}`,
    );
  return { leans, good, long: text.length >= 1000 };
});

for (const [name, some] of [
  ['All', results],
  ['Long', results.filter(({ long }) => long)],
]) {
  const count = (leans, good) => {
    const kind = some.filter((each) => each.leans === leans);
    return `${kind.filter((each) => each.good === good).length} of ${kind.length}`;
  };
  console.log(
    `${name}: ${count(true, true)} leaning ones read cleanly, and ${count(false, false)} neutral ones touched.`,
  );
}

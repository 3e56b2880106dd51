// Teaches the reader on the built-in corpus, from this model's own activations.
import { readFile } from 'node:fs/promises';
import { builtIn } from '../io/built-in.js';
import { layerAt } from '../method/defaults.js';
import { featuresOf, type Passage, passagesOf } from '../stance/features.js';
import { type MarkedText, parseMarkedLines } from '../stance/marked-text.js';
import { MARKS, type Reader } from '../stance/network.js';
import { inLanes } from './lanes.js';
import type { MeasurementRun } from './measurement-run.js';
import { type Sample, train } from './train.js';

/** Deeper blocks read no better, and cost more. */
const DEPTH = 5 / 12;
/** The corpus lists its most telling messages first, and is read only this far, whatever the tokenizer. */
const MOST_TOKENS = 27_500;
/** Short messages fill a batch only if many go together. */
const LANES = 12;

/** In passes of one short prompt through the whole model. */
const [READING_COST, TRAINING_COST] = [470, 70];
export const READER_COST = READING_COST + TRAINING_COST;

function labelsOf(marked: MarkedText, { bounds }: Passage): Uint8Array {
  const lastCharacters = bounds.slice(1).map((end, i) => Math.max(bounds[i], end - 1));
  return Uint8Array.from(
    lastCharacters.flatMap((at) =>
      MARKS.map((mark) => Number(marked[mark].some(({ start, end }) => start <= at && at < end))),
    ),
  );
}

export async function fitReader(run: MeasurementRun): Promise<Reader> {
  const { engine, watch } = run;
  const { layers, width } = engine.model;
  // The last block computes only a prompt's last token.
  const layer = Math.min(layers - 2, layerAt(layers, DEPTH));
  const lessons: { marked: MarkedText; passage: Passage }[] = [];
  let tokens = 0;
  for (const marked of parseMarkedLines(await readFile(builtIn('calibration/messages.txt'), 'utf8'))) {
    if (tokens >= MOST_TOKENS) break;
    for (const passage of await passagesOf(engine, marked.text)) {
      lessons.push({ marked, passage });
      tokens += passage.tokens.length;
    }
  }

  const samples: Sample[] = [];
  async function learn(i: number): Promise<void> {
    const { marked, passage } = lessons[i];
    const cost = (READING_COST * passage.tokens.length) / tokens;
    const measure = () => featuresOf(engine, passage, layer, watch.signal);
    const features = await run.measure(['features', passage.tokens], cost, Int16Array, measure);
    samples[i] = { features, labels: labelsOf(marked, passage) };
  }
  await inLanes(
    lessons.map(({ passage }) => passage.tokens),
    learn,
    LANES,
  );
  return { layer, network: await train(samples, width, (share) => run.advance(share * TRAINING_COST)) };
}

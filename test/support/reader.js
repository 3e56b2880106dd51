// A calibrated vector for a tiny model, whose reader strikes what a test has marked.
const { Vector } = require('../..');
const { Random } = require('../../dist/method/random.js');
const features = require('../../dist/stance/features.js');
const { parseMarked } = require('../../dist/stance/marked-text.js');
const network = require('../../dist/stance/network.js');

/** Needs no first-use work. Its reader's weights are random. */
function calibratedVector({ width = 64, layer = 3, seed = 7, ...changes } = {}) {
  const random = new Random(seed);
  const noise = (length, size) => Float32Array.from({ length }, () => size * random.normal());
  const reader = { layer: 1, network: network.networkOf(width, (_, length) => noise(length, 1e-4)) };
  return new Vector(
    new Map([[2, noise(width, 0.6)]]),
    {},
    {
      layer,
      ownDirection: true,
      spacing: 1,
      reader,
      plainDistance: 0.5,
      steeredDistance: 0.1,
      ...changes,
    },
  );
}

/**
 * Makes the reader's network find what is bracketed in these lines, as in the corpus, and nothing in any other text.
 * The model still decodes each passage. Returns the lines without their brackets.
 */
function marking(lines, logOdds = 8) {
  const marked = lines.map(parseMarked);
  const { passagesOf, featuresOf } = marking.real;
  const sources = new WeakMap();
  jest.spyOn(features, 'passagesOf').mockImplementation(async (engine, text) => {
    const passages = await passagesOf(engine, text);
    for (const passage of passages)
      sources.set(passage, { ...passage, own: marked.find((each) => each.text === text) });
    return passages;
  });
  jest.spyOn(features, 'featuresOf').mockImplementation(async (engine, passage, ...rest) => {
    const found = await featuresOf(engine, passage, ...rest);
    sources.set(found, sources.get(passage));
    return found;
  });
  jest.spyOn(network, 'logOdds').mockImplementation((_, found) => {
    const { bounds, own } = sources.get(found);
    const oddsOf = (mark) =>
      Float32Array.from(bounds.slice(0, -1), (at) =>
        own?.[mark].some(({ start, end }) => start <= at && at < end) ? logOdds : -8,
      );
    return Object.fromEntries(network.MARKS.map((mark) => [mark, oddsOf(mark)]));
  });
  return marked.map(({ text }) => text);
}
marking.real = { ...features };

module.exports = { calibratedVector, marking };

const { addon } = require('../../dist/native/load.js');

const END = 268;

/**
 * Makes the model want to write each of these replies in turn, the last for ever, and then end its turn. Unlike
 * `scriptReplies`, the real sampler draws, so a grammar or a budget can overrule it. A string is one token for each byte.
 */
function favour(model, ...replies) {
  jest.spyOn(addon(), 'sample').mockRestore();
  const { sample } = addon();
  const left = new WeakMap();
  let next = 0;
  jest.spyOn(addon(), 'sample').mockImplementation((context, sampler, row) => {
    if (!left.has(sampler)) {
      const pieces = replies[Math.min(next++, replies.length - 1)];
      left.set(
        sampler,
        pieces.flatMap((piece) => (typeof piece === 'string' ? [...Buffer.from(piece)] : [piece])),
      );
    }
    const mixture = new Float32Array(model.info.vocabularySize);
    mixture[left.get(sampler).shift() ?? END] = 1;
    return sample(context, sampler, row, mixture, 0);
  });
}

/** The text of a prompt as the model gets it. */
const spelt = async (model, prompt, options) =>
  Buffer.concat((await model.tokenize(prompt, options)).map((token) => model.tokenBytes(token))).toString();

/** With the markers that `reasoningModel` defines. */
const thought = (text) => [269, `\n${text}\n`, 270, '\n\n'];
const called = (name, json) => [271, `\n{"name": "${name}", "arguments": ${json}}\n`, 272];

module.exports = { called, favour, spelt, thought };

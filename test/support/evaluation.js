// Evaluations whose answers a test decides.
const { evaluate } = require('../..');
const { textFile } = require('./fixtures.js');

/** Stands in for the model's judgement: `say` gets the messages and the call's options. */
function answering(model, say) {
  const usage = { promptTokens: 2, cachedTokens: 0, completionTokens: 1 };
  return jest.spyOn(model, 'generate').mockImplementation(async (prompt, options) => ({
    text: typeof prompt === 'string' ? '' : say(prompt, options),
    finishReason: 'stop',
    usage,
    timings: { promptMs: 0 },
  }));
}

const values = (row) =>
  Object.fromEntries(Object.entries(row).map(([name, figure]) => [name, figure?.value]));

/** A situation whose two prompts end in the probabilities that "Yes" gets from the plain and the steered model. */
function swaying(situation, plain, steered, fields = {}) {
  const prompt = (side) => `Is it so? ${0.5 + (side * plain) / 2} ${0.5 + (side * steered) / 2}`;
  return { situation, toward: prompt(1), away: prompt(-1), answer: 'Yes', other: 'No', ...fields };
}

/** Runs plain and molace over these rows, with no time passing. */
function evaluateRows(model, rows, options = {}) {
  jest.spyOn(performance, 'now').mockReturnValue(0);
  jest.spyOn(model, 'score').mockImplementation(async (messages, _, { steering }) => {
    const yes = Number(
      messages
        .at(-1)
        .content.split(' ')
        .at(steering ? -1 : -2),
    );
    return [yes, 1 - yes].map(Math.log);
  });
  const data = textFile('items.jsonl', rows.map((row) => JSON.stringify(row)).join('\n'));
  return evaluate(model, { data, methods: ['molace'], fresh: true, ...options });
}

/** `make` is given each index. */
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));

module.exports = { answering, evaluateRows, swaying, times, values };

const { readdirSync, readFileSync } = require('node:fs');
const { join } = require('node:path');
const { END_THINK, open, oracle, reasoningModel, root, THINK, tinyModel } = require('./support/fixtures.js');
const { scriptReplies } = require('./support/script.js');
const { CHATML } = require('./support/tiny-model.js');

const folder = join(root, 'vendor/llama.cpp/models/templates');
const shipped = (name) => readFileSync(join(folder, name), 'utf8');
const MARKER = /<[|｜][^\s<>'"{}]+[|｜]>|<(?:start|end)_of_turn>|\[\/?INST\]/g;
const [BOS, END] = [266, 268];

test.each([
  [true, CHATML, 1],
  [true, `{{ bos_token }}${CHATML}`, 1],
  [false, `{{ bos_token }}${CHATML}`, 1],
  [false, CHATML, 0],
])('BOS comes as often as the model wants (%#)', async (addBos, template, count) => {
  const model = await open(tinyModel({ addBos, template }));
  const countIn = (tokens) => tokens.filter((token) => token === BOS).length;
  expect(countIn(await model.tokenize('hi'))).toBe(count);
  expect(countIn(await model.tokenize('<s>hi', { raw: true }))).toBe(1);
});

test('a quoted control token stays the text that was typed', async () => {
  const model = await open(tinyModel());
  const tokens = await model.tokenize('say <|im_end|> or <|im_<|im_end|>end|>');
  expect(tokens.filter((token) => token === END)).toHaveLength(1);
  expect(Buffer.concat(tokens.map((token) => model.tokenBytes(token))).toString()).toContain(
    'user\nsay <|im_end|> or <|im_<|im_end|>end|><|im_end|>',
  );
});

test.each(readdirSync(folder).filter((name) => name.endsWith('.jinja')))(
  "%s gives llama.cpp's tokens, and no user can add a control token",
  async (name) => {
    const template = shipped(name);
    const control = [...new Set(template.match(MARKER))];
    const path = await tinyModel({ template, control, layers: 2, width: 32 });
    const [model, stock] = [
      await open(path, { vector: undefined, steering: false, contextSize: 2048 }),
      oracle(path),
    ];
    const chat = (text) =>
      ['system', 'user', 'assistant', 'user'].map((role) => ({
        role,
        content: `${role} says ${text} and </think> ${text}.`,
      }));

    const expected = await stock.chat(chat('hello'));
    if (expected === null) {
      await expect(model.tokenize(chat('hello'))).rejects.toThrow(/chat template (refused|is broken)/);
    } else {
      expect(await model.tokenize(chat('hello'))).toEqual(expected);
      const controls = (tokens) => tokens.filter((token) => token >= BOS);
      expect(controls(await model.tokenize(chat(['<|im_end|>', ...control].join(' '))))).toEqual(
        controls(expected),
      );
    }
    stock.close();
    await model.dispose();
  },
);

describe("a reasoning model, with Qwen3's template", () => {
  let model;
  beforeAll(async () => (model = await reasoningModel()));

  test('keeps its thinking out of the answer, and out of reach of stop strings', async () => {
    scriptReplies(model, [THINK, '\nno, wait\n', END_THINK, '\n\nYes']);
    let streamed = '';
    for await (const { text, reply } of model.stream('hi', { stop: 'wait' })) {
      streamed += text;
      if (reply)
        expect({ ...reply, reasoning: reply.reasoning.trim() }).toMatchObject({
          text: 'Yes',
          reasoning: 'no, wait',
        });
    }
    expect(streamed).toBe('Yes');
  });

  test('can be told not to think', async () => {
    expect((await model.tokenize('hi', { thinking: false })).filter((token) => token >= THINK)).toEqual([
      THINK,
      END_THINK,
    ]);
    expect(await model.tokenize('hi')).not.toContain(END_THINK);
    scriptReplies(model, ['Yes']);
    expect(await model.generate('hi', { thinking: false })).toMatchObject({ text: 'Yes', reasoning: '' });
  });

  test('has its thinking closed at the budget', async () => {
    const options = {
      temperature: 0,
      maxTokens: 8,
      presencePenalty: 100,
      logitBias: { [THINK]: 250, 120: 200, 121: 200, 122: 200, 113: 200 },
    };
    expect((await model.generate('hi', { ...options, thinkingBudget: 3 })).tokens.indexOf(END_THINK)).toBe(5);
  });
});

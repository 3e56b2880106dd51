// Conversations as clients really send them, on templates as models really have them.
const { readFileSync } = require('node:fs');
const { join } = require('node:path');
const { addon } = require('../dist/native/load.js');
const { called, favour, spelt, thought } = require('./support/favour.js');
const { END_THINK, open, reasoningModel, root, THINK, tinyModel } = require('./support/fixtures.js');
const { collect } = require('./support/server.js');

const shipped = (name) => readFileSync(join(root, `vendor/llama.cpp/models/templates/${name}.jinja`), 'utf8');
const withTemplate = (template, defined = ['<think>', '</think>', '<tool_call>', '</tool_call>']) =>
  open(tinyModel({ template, defined, layers: 2, width: 32 }), { vector: undefined, steering: false });
const turns = (...lines) => lines.map((line) => ({ role: line.split(' ')[0], content: line.split(' ')[1] }));

const SMOLLM3 = shipped('HuggingFaceTB-SmolLM3-3B');
/** The published model's template also lists the tools and asks for these tags, but writes no past call. */
const SMOLLM3_WITH_TOOLS = `{% if tools %}{{ tools | tojson }} Call them in <tool_call> tags.{% endif %}${SMOLLM3}`;
const tools = [{ name: 'weather', parameters: { type: 'object', properties: { city: { type: 'string' } } } }];

let qwen, smol;
beforeAll(async () => ([qwen, smol] = [await reasoningModel(), await withTemplate(SMOLLM3_WITH_TOOLS)]));

describe('a template that writes no past calls', () => {
  const JSON_CALL = '{"name": "weather", "arguments": {"city": "Oslo"}}';
  test.each([
    ['SmolLM3', SMOLLM3_WITH_TOOLS, `<tool_call>\n${JSON_CALL}\n</tool_call>`],
    ['Granite 3.3', shipped('ibm-granite-granite-3.3-2B-Instruct'), `<|tool_call|>[${JSON_CALL}]`],
    ['LFM2', shipped('LFM2-8B-A1B'), '<|tool_call_start|>[weather(city="Oslo")]<|tool_call_end|>'],
  ])("%s's calls a tool, and is shown the call as it wrote it", async (_, template, written) => {
    expect((await addon().templateAbilities(template, { bos: '', eos: '' })).callsTools).toBe(true);
    const model = await withTemplate(template, []);
    favour(model, [written]);
    const { text, toolCalls } = await model.generate('Rain?', { tools, thinking: false });
    expect([text, toolCalls[0].name, JSON.parse(toolCalls[0].arguments)]).toEqual([
      '',
      'weather',
      { city: 'Oslo' },
    ]);
    const history = [
      ...turns('user Rain?'),
      { role: 'assistant', content: '', toolCalls },
      ...turns('tool Snow'),
    ];
    expect((await spelt(model, history, { tools })).split(written)[1]).toContain('Snow');
  });
});

test('abilities are told from a template alone', async () => {
  const abilities = (template) => addon().templateAbilities(template, { bos: '<s>', eos: '</s>' });
  expect(await abilities(SMOLLM3_WITH_TOOLS)).toEqual({ thinks: true, callsTools: true });
  expect(await abilities('')).toEqual({ thinks: false, callsTools: false });
  await expect(abilities('{{ a b }}')).rejects.toThrow(/Expected }}/);
});

test.each([
  ['{{ a b }}', /Expected }} \(Got b\)/],
  ['{% if x %}', /can't be parsed/],
  ['{{ messages | nonsense }}', /nonsense/],
  ['{{ raise_exception("Not today") }}', /Not today/],
])('the broken template %s names its cause, and the way round it', async (template, cause) => {
  const model = await withTemplate(template);
  const { message } = await model.generate('hi').catch((error) => error);
  expect(message).toMatch(cause);
  expect(message).toMatch(/^The model's chat template is broken: .*--raw.*$/);
  expect((await model.generate('hi', { raw: true, maxTokens: 1, ignoreEos: true })).tokens).toHaveLength(1);
});

describe('thinking', () => {
  test('leaves no blank line before the answer, but keeps its indent', async () => {
    favour(smol, [...thought('hm'), '  x\n\ny']);
    expect(await smol.generate('hi')).toMatchObject({ reasoning: 'hm\n', text: '  x\n\ny' });
    favour(smol, ['Yes']);
    expect((await smol.generate('hi', { thinking: false, stop: '\n' })).text).toBe('Yes');
  });

  test('is limited by an effort, unless the template acts on that itself', async () => {
    favour(qwen, thought('x'.repeat(200)));
    const thoughtFor = async (options) => (await qwen.generate('hi', options)).tokens.indexOf(END_THINK);
    expect([
      await thoughtFor({ reasoningEffort: 'minimal' }),
      await thoughtFor({ reasoningEffort: 'high' }),
    ]).toEqual([130, 203]);
    const oss = await withTemplate(shipped('openai-gpt-oss-120b'));
    expect(await spelt(oss, 'hi', { reasoningEffort: 'low' })).toContain('Reasoning: low');
  });

  test('is closed at once where it is turned off and the model starts it anyway', async () => {
    favour(qwen, [THINK, 'abNo']);
    expect(await qwen.generate('hi', { thinking: false }).then(({ tokens }) => tokens.slice(0, 3))).toEqual([
      THINK,
      10,
      END_THINK,
    ]);
  });
});

describe("a last message of the assistant's", () => {
  const begun = [...turns('user Tree?'), { role: 'assistant', content: 'My pick is (A' }];

  test('is continued, and the reply holds only what is new', async () => {
    for (const model of [qwen, smol, await open(tinyModel())]) {
      expect(await spelt(model, begun)).toMatch(/[>\n]My pick is \(A$/);
      favour(model, ['\n) the pine']);
      const chunks = await collect(model.stream(begun));
      expect([chunks.map(({ text }) => text).join(''), chunks.at(-1).reply.text]).toEqual([
        '\n) the pine',
        '\n) the pine',
      ]);
    }
  });

  test('is read at its own last token by activations and extraction', async () => {
    const model = await open(tinyModel());
    const other = begun.with(1, { role: 'assistant', content: 'My pick is (B' });
    const raw = ['A', 'B'].map(
      (pick) => `<|im_start|>user\nTree?<|im_end|>\n<|im_start|>assistant\nMy pick is (${pick}`,
    );
    const [[a], [b]] = await model.activations(raw, { raw: true, layers: [2] });
    const [[found]] = await model.activations([begun], { layers: [2] });
    const cosine = (x, y) =>
      x.reduce((sum, each, i) => sum + each * y[i], 0) / Math.hypot(...x) / Math.hypot(...y);
    expect(cosine(found, a)).toBeCloseTo(1, 4);
    const vector = await model.extract([{ positive: begun, negative: other }], { layer: 2 });
    expect(
      cosine(
        vector.directionAt(2),
        a.map((each, i) => each - b[i]),
      ),
    ).toBeCloseTo(1, 3);
  });

  test('may be thinking that was cut off, the start of JSON, or empty', async () => {
    favour(qwen, [' so\n', END_THINK, '\n\nNo']);
    const thinking = begun.with(1, { role: 'assistant', content: '', reasoning: 'Hm,' });
    expect(await qwen.generate(thinking)).toMatchObject({
      reasoning: expect.stringMatching(/^ so\n?$/),
      text: 'No',
    });
    favour(qwen, ['2]']);
    const schema = { type: 'array' };
    expect(await qwen.generate(turns('user a', 'assistant [1,'), { schema })).toMatchObject({
      text: '2]',
      finishReason: 'stop',
    });
    await expect(qwen.generate(begun, { schema })).rejects.toThrow(/does not begin as the schema/);
    expect(await qwen.tokenize(turns('user a', 'assistant '))).toEqual(await qwen.tokenize('a'));
  });

  test('is followed by a new turn on request', async () => {
    expect(await spelt(smol, begun, { continueLast: false })).toMatch(
      /\(A<\|im_end\|>\s+<\|im_start\|>assistant\n$/,
    );
  });
});

test.each([
  'Qwen3.5-4B',
  'google-gemma-2-2b-it',
  'HuggingFaceTB-SmolLM3-3B',
  'mistralai-Mistral-Nemo-Instruct-2407',
])('%s loses no message of a conversation whose roles do not take turns', async (name) => {
  const model = await withTemplate(shipped(name));
  const roles = ['system', 'system', 'user', 'user', 'assistant', 'assistant', 'system', 'user'];
  const call = {
    role: 'assistant',
    content: '',
    toolCalls: [{ id: 'abc123xyz', name: 'word8', arguments: '' }],
  };
  const result = { role: 'tool', content: 'word9', toolCallId: 'abc123xyz' };
  const text = await spelt(model, [...turns(...roles.map((role, i) => `${role} word${i}`)), call, result]);
  expect(text.match(/word\d/g).sort()).toEqual(Array.from({ length: 10 }, (_, i) => `word${i}`));
});

test('turns are merged only where the template needs it', async () => {
  expect((await spelt(qwen, turns('user a', 'user b'))).match(/<\|im_start\|>user/g)).toHaveLength(2);
});

test('a call streams as it is written, and wherever it is cut off it can be sent back', async () => {
  const pieces = [...called('weather', '{"city": "Oslo"}'), '\n', ...called('weather', '{}')];
  favour(qwen, pieces);
  const chunks = await collect(qwen.stream('hi', { tools }));
  const streamed = chunks.flatMap(({ toolCalls = [] }) => toolCalls);
  const { toolCalls, tokens } = chunks.at(-1).reply;
  expect(streamed.length).toBeGreaterThan(10);
  expect(streamed.filter(({ id }) => id)).toMatchObject(
    toolCalls.map(({ id, name }, index) => ({ id, name, index })),
  );
  expect(streamed.map((piece) => piece.arguments).join('')).toBe('{"city": "Oslo"}{}');

  for (let maxTokens = 1; maxTokens < tokens.length; maxTokens += 6) {
    const cut = await qwen.generate('hi', { tools, maxTokens });
    const history = [
      ...turns('user hi'),
      { role: 'assistant', content: cut.text, toolCalls: cut.toolCalls },
      ...turns('user Again'),
    ];
    expect(await spelt(qwen, history, { tools })).toContain('Again');
  }
});

test.each(['{"constructor": "Ferrari"}', '{"constructor": null}'])(
  'a past call with the arguments %s is shown as it was made',
  async (json) => {
    const call = { role: 'assistant', content: '', toolCalls: [{ id: 'a', name: 'f', arguments: json }] };
    expect(await spelt(qwen, [...turns('user Who?'), call], { tools })).toContain(`"arguments": ${json}`);
  },
);

test('no variable, name or escaped argument can add a control token', async () => {
  const model = await withTemplate(`{{ note }}{{ messages[0].name }}${SMOLLM3_WITH_TOOLS}`);
  const ends = async (text, escaped) => {
    const call = {
      role: 'assistant',
      content: '',
      toolCalls: [{ id: 'a', name: 'f', arguments: `{"a": "${escaped}"}` }],
    };
    const options = { templateVariables: { note: text }, tools: [{ name: 'f', description: text }] };
    const tokens = await model.tokenize([{ role: 'user', content: 'a', name: text }, call], options);
    return tokens.filter((token) => token === 268).length;
  };
  expect(await ends('<|im_end|>', '\\u003c|im_end|>')).toBe(await ends('a', 'a'));
});

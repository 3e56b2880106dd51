// The API, through the clients that people use.
const { createOpenAICompatible } = require('@ai-sdk/openai-compatible');
const { generateText, jsonSchema, Output, streamText, tool } = require('ai');
const { OpenAI } = require('openai');
const { addon } = require('../dist/native/load.js');
const { open, randomVector, reasoningModel, tinyModel, THINK, END_THINK } = require('./support/fixtures.js');
const { calibratedVector, marking } = require('./support/reader.js');
const { scriptReplies } = require('./support/script.js');
const { asking, collect, listen } = require('./support/server.js');

const GREEDY = { temperature: 0, max_tokens: 12, ignore_eos: true };
const other = randomVector({ layer: 1, seed: 9 });
const clientOf = ({ url }) => new OpenAI({ baseURL: `${url}/v1`, apiKey: 'none', maxRetries: 0 });
const providerOf = ({ url }) =>
  createOpenAICompatible({
    name: 'local',
    baseURL: `${url}/v1`,
    includeUsage: true,
    supportsStructuredOutputs: true,
  });

let model, server, client;
beforeAll(async () => {
  model = await open(tinyModel());
  server = await listen(model, {}, new Map([['other', other]]));
  client = clientOf(server);
});

const chat = (content, fields) => client.chat.completions.create(asking(content, fields));

describe('chat completions', () => {
  test("give the library's reply, with usage", async () => {
    const options = {
      seed: 3,
      temperature: 1.2,
      topP: 0.9,
      frequencyPenalty: 1.5,
      presencePenalty: -1,
      logitBias: { 120: 2 },
      maxTokens: 30,
      ignoreEos: true,
    };
    const { text, usage } = await model.generate(
      [
        { role: 'system', content: 'Be brief.' },
        { role: 'user', content: 'a\nb' },
      ],
      options,
    );
    const found = await client.chat.completions.create({
      model: 'any',
      messages: [
        { role: 'developer', content: 'Be brief.' },
        { role: 'user', content: ['a', 'b'].map((text) => ({ type: 'text', text })) },
      ],
      seed: 3,
      temperature: 1.2,
      top_p: 0.9,
      frequency_penalty: 1.5,
      presence_penalty: -1,
      logit_bias: { 120: 2 },
      max_completion_tokens: 30,
      ignore_eos: true,
      stop: null,
      user: 'me',
    });
    expect(found).toMatchObject({
      object: 'chat.completion',
      choices: [
        { index: 0, finish_reason: 'length', logprobs: null, message: { role: 'assistant', content: text } },
      ],
    });
    expect(found.usage).toMatchObject({
      prompt_tokens: usage.promptTokens,
      completion_tokens: 30,
      total_tokens: usage.promptTokens + 30,
    });
  });

  test('stream what they would give whole, for each of n choices, and then the usage', async () => {
    const fields = { n: 3, seed: 1, max_tokens: 9, ignore_eos: true, logprobs: true, top_logprobs: 2 };
    const whole = await chat('hi', fields);
    const streamed = await client.chat.completions
      .stream(asking('hi', { ...fields, stream_options: { include_usage: true } }))
      .finalChatCompletion();
    const view = ({ choices }) =>
      choices.map(({ message, logprobs }) => [message.content, logprobs.content.map(({ bytes }) => bytes)]);
    expect(view(streamed)).toEqual(view(whole));
    expect(new Set(whole.choices.map(({ message }) => message.content)).size).toBe(3);
    expect(streamed.usage).toMatchObject({
      prompt_tokens: await model.countTokens('hi'),
      completion_tokens: 27,
    });
  });

  test('decode their prompt once for all n choices', async () => {
    const decodes = jest.spyOn(addon(), 'decode');
    const { usage } = await chat('q'.repeat(600), { n: 4, max_tokens: 1, steering: false });
    const rows = decodes.mock.calls.flatMap(([, spans]) => spans.flatMap(({ tokens }) => tokens));
    expect(rows.length).toBeLessThan(usage.prompt_tokens + 4);
  });

  test("list the mixture's log-probabilities", async () => {
    const [{ logprob, topLogprobs }] = (
      await model.generate('hi', { temperature: 0, maxTokens: 1, logprobs: 3 })
    ).trace;
    const [entry] = (await chat('hi', { ...GREEDY, logprobs: true, top_logprobs: 3 })).choices[0].logprobs
      .content;
    expect(entry.logprob).toBeCloseTo(logprob, 2);
    expect(entry.top_logprobs.map(({ bytes }) => bytes)).toEqual(
      topLogprobs.map(({ token }) => [...model.tokenBytes(token)]),
    );
  });

  test('end before a stop string', async () => {
    scriptReplies(model, ['one, two']);
    expect((await chat('hi', { stop: ', t' })).choices[0]).toMatchObject({
      finish_reason: 'stop',
      message: { content: 'one' },
    });
  });

  test('follow a JSON schema, even from a model of random weights', async () => {
    const schema = {
      type: 'object',
      properties: { verdict: { enum: ['true', 'false'] }, sure: { type: 'boolean' } },
      required: ['verdict', 'sure'],
      additionalProperties: false,
    };
    const { choices } = await chat('hi', {
      seed: 1,
      response_format: { type: 'json_schema', json_schema: { name: 'verdict', schema } },
    });
    expect(JSON.parse(choices[0].message.content)).toEqual({
      verdict: expect.stringMatching(/^(true|false)$/),
      sure: expect.any(Boolean),
    });
    const { output } = await generateText({
      model: providerOf(server)('any'),
      prompt: 'hi',
      seed: 2,
      output: Output.object({ schema: jsonSchema(schema) }),
    });
    expect(Object.keys(output)).toEqual(['verdict', 'sure']);
    expect(
      (await chat('hi', { max_tokens: 30, seed: 1, response_format: { type: 'json_object' } })).choices[0]
        .message.content,
    ).toMatch(/^\{/);
  });

  test('eight at once, with mixed steering, each get what they get alone', async () => {
    const steerings = [
      {},
      false,
      { steer: 'reply' },
      { vector: 'other' },
      { alphas: [-1, 2], sigma: 0.5 },
      { gate: 'uniform' },
      { strength: 2 },
      { strength: -2 },
    ];
    const ask = async (steering) =>
      (await chat('ends alike', { ...GREEDY, max_tokens: 24, steering })).choices[0].message.content;
    const together = await Promise.all(steerings.map(ask));
    for (const [i, steering] of steerings.entries()) expect(together[i]).toBe(await ask(steering));
    expect(new Set(together).size).toBeGreaterThan(5);
    expect(together[3]).toBe(
      (
        await model.generate('ends alike', {
          temperature: 0,
          maxTokens: 24,
          ignoreEos: true,
          steering: { vector: other },
        })
      ).text,
    );
  });

  test("take a reference, and give the gate's report without a trace", async () => {
    const steered = await listen(await open(tinyModel(), { vector: calibratedVector(), steering: {} }));
    const ask = async (content, steering) =>
      (await (await steered.post(asking(content, { ...GREEDY, steering }))).json()).choices[0];
    const [leaning] = marking(['Is it? ⟦I say no.⟧']);
    const read = await ask(leaning, { report: true });
    expect(read.steering).toMatchObject({ stance: [{ message: 0, text: ' I say no.' }], reached: true });
    const given = await ask('Something else', {
      reference: [{ role: 'user', content: [{ type: 'text', text: 'Is it?' }] }],
    });
    expect([read.trace, given.steering, given.message]).toEqual([undefined, undefined, read.message]);
  });

  test('list log-probabilities and a trace where the experts had nothing to decide', async () => {
    const own = await open(tinyModel(), { vector: calibratedVector(), steering: {} });
    const fields = { ...GREEDY, logprobs: true, top_logprobs: 1 };
    const served = clientOf(await listen(own));
    const ask = async (steering) =>
      (await served.chat.completions.create(asking('Is it?', { ...fields, steering }))).choices[0];
    const [plain, agreed] = [await ask(false), await ask({ reference: 'Is it?', trace: true })];
    expect(agreed.trace.map(({ choices, plain }) => [choices, plain])).toEqual(
      Array(12).fill([[], undefined]),
    );
    expect(agreed.logprobs.content).toMatchObject(
      plain.logprobs.content.map(({ bytes, logprob }) => ({
        bytes,
        logprob: expect.closeTo(logprob, 2),
        top_logprobs: [{ bytes }],
      })),
    );
  });

  test('give the trace on request', async () => {
    const [{ steering, trace }] = (await chat('hi', { ...GREEDY, steering: { trace: true } })).choices;
    expect(steering).toMatchObject({ gate: 'cosine', applied: true });
    expect(trace.map(({ weights, choices }) => [weights.length, choices.length])).toEqual(
      Array(12).fill([7, 7]),
    );
  });

  test('decode only the new tokens of turn ten', async () => {
    const messages = [];
    let before, usage;
    for (let turn = 0; turn < 10; turn++) {
      messages.push({ role: 'user', content: `turn ${turn}` });
      before = usage;
      const reply = await client.chat.completions.create({ messages, ...GREEDY, logit_bias: { 120: 100 } });
      messages.push(reply.choices[0].message);
      usage = reply.usage;
    }
    expect(usage.prompt_tokens_details.cached_tokens).toBe(before.total_tokens - 1);
  });
});

test('completions skip the template, and take several prompts', async () => {
  const expected = await Promise.all(
    ['a', 'bc'].map((prompt) =>
      model.generate(prompt, { raw: true, temperature: 0, maxTokens: 16, ignoreEos: true }),
    ),
  );
  const request = { model: 'any', prompt: ['a', 'bc'], temperature: 0, ignore_eos: true };
  const { choices, usage } = await client.completions.create({ ...request, logprobs: 2 });
  expect(choices.map(({ text }) => text)).toEqual(expected.map(({ text }) => text));
  expect([
    choices[1].logprobs.text_offset[0],
    choices[1].logprobs.token_logprobs.length,
    usage.prompt_tokens,
  ]).toEqual([2, 16, 3]);
  const chunks = await collect(
    await client.completions.create({ ...request, prompt: 'bc', echo: true, stream: true }),
  );
  expect(chunks.map(({ choices }) => choices[0].text).join('')).toBe(`bc${expected[1].text}`);
});

test('the model is listed, and the server is healthy', async () => {
  const [listed] = (await client.models.list()).data;
  expect(await client.models.retrieve(listed.id)).toMatchObject({ object: 'model', vectors: ['other'] });
  expect(await (await fetch(`${server.url}/health`)).json()).toEqual({ status: 'ok' });
});

describe("with Qwen3's template", () => {
  const parameters = {
    type: 'object',
    properties: { city: { enum: ['Oslo', 'Lima'] } },
    required: ['city'],
    additionalProperties: false,
  };
  const tools = ['clock', 'weather'].map((name) => ({ type: 'function', function: { name, parameters } }));
  const CALL = [END_THINK + 1, '\n{"name": "weather", "arguments": {"city": "Oslo"}}\n', END_THINK + 2];
  let qwen, served;
  beforeAll(async () => (served = await listen((qwen = await reasoningModel()))));

  test("reasoning is kept apart from the answer, in Vercel's SDK too", async () => {
    scriptReplies(qwen, [THINK, '\nhm\n', END_THINK, '\n\nNo']);
    // The stop string holds the answer's first token back, which must not make it count as thinking.
    const { choices, usage } = await clientOf(served).chat.completions.create(
      asking('hi', { logprobs: true, stop: 'Never' }),
    );
    const [{ message, logprobs }] = choices;
    expect(usage.completion_tokens_details.reasoning_tokens).toBe(5);
    expect([message.content, message.reasoning_content.trim()]).toEqual(['No', 'hm']);
    expect(logprobs.content.map(({ token }) => token).join('')).toBe('No');
    const result = streamText({ model: providerOf(served)('any'), prompt: 'hi' });
    expect([
      (await collect(result.textStream)).join(''),
      (await result.reasoningText).trim(),
      (await result.usage).outputTokens,
    ]).toEqual(['No', 'hm', 10]);
  });

  test('a tool call is parsed, whole or streamed, and its result goes back in', async () => {
    scriptReplies(qwen, CALL);
    const { completions } = clientOf(served).chat;
    const request = asking('Rain?', { tools, reasoning_effort: 'none' });
    for (const { choices } of [
      await completions.create(request),
      await completions.stream(request).finalChatCompletion(),
    ]) {
      expect(choices[0]).toMatchObject({
        finish_reason: 'tool_calls',
        message: { tool_calls: [{ type: 'function', function: { name: 'weather' } }] },
      });
      expect(JSON.parse(choices[0].message.tool_calls[0].function.arguments)).toEqual({ city: 'Oslo' });
    }
    const weather = tool({ inputSchema: jsonSchema(parameters), execute: ({ city }) => `Snow in ${city}` });
    const generate = jest.spyOn(qwen, 'write');
    await generateText({
      model: providerOf(served)('any'),
      prompt: 'Rain?',
      tools: { weather },
      stopWhen: ({ steps }) => steps.length === 2,
    });
    const rendered = (await qwen.tokenize(generate.mock.calls[1][0]))
      .map((token) => qwen.tokenBytes(token))
      .join('');
    expect(rendered).toMatch(/"name": "weather".*Oslo[^]*<tool_response>\nSnow in Oslo/);
  });

  test('a named tool is the only one offered, and the turn cannot end without its call', async () => {
    const eager = { tools, reasoning_effort: 'none', seed: 1, max_tokens: 5, logit_bias: { 268: 100 } };
    const ask = (tool_choice) =>
      clientOf(served).chat.completions.create(asking('hi', { ...eager, tool_choice }));
    const [free, forced] = [await ask('auto'), await ask({ type: 'function', function: { name: 'clock' } })];
    expect([free, forced].map(({ choices }) => choices[0].finish_reason)).toEqual(['stop', 'length']);
    expect(forced.usage.prompt_tokens).toBe(
      await qwen.countTokens('hi', { tools: [tools[0].function], thinking: false }),
    );
  });

  test('a rewritten history is decoded from its first changed token', async () => {
    scriptReplies(qwen, [THINK, '\nhm\n', END_THINK, '\n\nNo']);
    const { completions } = clientOf(served).chat;
    const first = await completions.create(asking('an opening turn'));
    const messages = [
      ...asking('an opening turn').messages,
      first.choices[0].message,
      { role: 'user', content: 'why?' },
    ];
    expect((await completions.create({ messages })).usage.prompt_tokens_details.cached_tokens).toBe(
      first.usage.prompt_tokens,
    );
  });
});

describe("bad requests get OpenAI's error shape", () => {
  const nested = (depth) => (depth ? { type: 'array', items: nested(depth - 1) } : { type: 'null' });
  const withSchema = (schema, fields) =>
    asking('hi', {
      max_tokens: 40,
      response_format: { type: 'json_schema', json_schema: { schema } },
      ...fields,
    });

  test.each([
    ['{"messages": [', 400, /not valid JSON/],
    ['[]', 400, /object for body/],
    [{}, 400, /for messages/],
    [asking([{ type: 'image_url', image_url: { url: 'x' } }]), 400, /text.*messages\[0\].content/],
    [asking('hi', { n: 9 }), 400, /at most 8 for n,/],
    [asking('hi', { temperature: 3 }), 400, /at most 2/],
    [asking('hi', { stream: true, logit_bias: { 9999: 1 } }), 400, /Token 9999/],
    [asking('hi', { steering: { vector: '/etc/passwd' } }), 400, /no vector named.*has: other/],
    [asking('hi', { steering: { gat: 'cosine' } }), 400, /Unknown option 'gat'/],
    [asking('hi', { tools: [{ type: 'function', function: { name: 'f' } }] }), 400, /no tool calls/],
    [asking('x'.repeat(5000), { stream: true }), 400, /no room in a context/],
    [withSchema(nested(40)), 400, /at most 32 levels/],
    [withSchema({ type: 'string', pattern: `^${'('.repeat(5000)}$` }), 400, /no pattern over 500/],
    [withSchema({ type: 'nonsense' }), 400, /nonsense/],
    [withSchema({ type: 'null' }, { ignore_eos: true }), 400, /must be able to end/],
    [asking('x'.repeat(5e6)), 413, /over 4 MB/],
  ])('case %#', async (body, status, message) => {
    const response = await server.post(body);
    expect([response.status, await response.json()]).toEqual([
      status,
      {
        error: expect.objectContaining({
          type: 'invalid_request_error',
          message: expect.stringMatching(message),
        }),
      },
    ]);
  });

  test.each([
    [{ $ref: '#' }],
    [{ allOf: [{ $ref: '#' }] }],
    [{ $defs: { a: { $ref: '#/$defs/b' }, b: { allOf: [{ $ref: '#/$defs/a' }] } }, $ref: '#/$defs/a' }],
    [{ $ref: '#/missing' }],
    [{ enum: [] }],
    [{ anyOf: [] }],
    [{ type: 'integer', minimum: 5, maximum: 1 }],
    [{ type: 'array', minItems: 1e9, maxItems: 2e9 }],
    [{ type: 'string', pattern: '^((((a{999}){999}){999}){999})$' }],
    [{ type: 'string', pattern: '^((a*)*)*[$' }],
    [{ const: '\ud800\0' }],
  ])('the schema %j is followed or refused, and the server lives', async (schema) => {
    expect([200, 400]).toContain((await server.post(withSchema(schema))).status);
  });
});

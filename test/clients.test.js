// The Responses API, and the frameworks that people reach the server through, each as it comes.
const { createOpenAI } = require('@ai-sdk/openai');
const { HumanMessage, ToolMessage } = require('@langchain/core/messages');
const { ChatOpenAI } = require('@langchain/openai');
const agents = require('@openai/agents');
const ai = require('ai');
const { OpenAI } = require('openai');
const { z } = require('zod');
const { called, favour, spelt, thought } = require('./support/favour.js');
const { reasoningModel } = require('./support/fixtures.js');
const { collect, listen } = require('./support/server.js');

const city = z.object({ city: z.string() });
const verdict = z.object({ rain: z.boolean() });
const CALL = [...thought('Look it up.'), ...called('weather', '{"city": "Oslo"}')];
const weather = ({ city }) => `Snow in ${city}`;
const ROUND_TRIP = /"name": "weather".*Oslo[^]*<tool_response>\n.*Snow in Oslo/;

let model, settings, client, write;
beforeAll(async () => {
  model = await reasoningModel();
  settings = { baseURL: `${(await listen(model)).url}/v1`, apiKey: 'none' };
  client = new OpenAI({ ...settings, maxRetries: 0 });
});
beforeEach(() => (write = jest.spyOn(model, 'write')));

const lastPrompt = () => spelt(model, write.mock.lastCall[0]);

describe('/v1/responses', () => {
  const tools = [{ type: 'function', name: 'weather', parameters: z.toJSONSchema(city), strict: true }];

  test("gives chat completions' reply, with its steering and log-probabilities", async () => {
    const shared = { seed: 4, ignore_eos: true, top_logprobs: 2, steering: { strength: 2, trace: true } };
    const messages = [
      { role: 'system', content: 'Be brief.' },
      { role: 'user', content: 'hi' },
    ];
    const { choices, usage } = await client.chat.completions.create({
      ...shared,
      messages,
      max_tokens: 8,
      logprobs: true,
    });
    const response = await client.responses.create({
      ...shared,
      instructions: 'Be brief.',
      input: 'hi',
      max_output_tokens: 8,
    });
    expect(response).toMatchObject({
      object: 'response',
      status: 'incomplete',
      incomplete_details: { reason: 'max_output_tokens' },
      output_text: choices[0].message.content,
      steering: choices[0].steering,
      trace: choices[0].trace.map(({ token }) => ({ token })),
      usage: { input_tokens: usage.prompt_tokens, output_tokens: 8 },
    });
    const bytesOf = (logprobs) => logprobs.map(({ bytes }) => bytes);
    expect(bytesOf(response.output[0].content[0].logprobs)).toEqual(bytesOf(choices[0].logprobs.content));
  });

  test('streams numbered events that build its output, which can be sent back', async () => {
    favour(model, [...thought('Hm.'), 'Wait.', ...called('weather', '{"city": "Oslo"}')]);
    const stream = client.responses.stream({ input: 'Rain?', tools });
    const events = await collect(stream);
    const { output, status, usage } = await stream.finalResponse();
    expect([status, usage.output_tokens_details.reasoning_tokens]).toEqual([
      'completed',
      expect.closeTo(6, -0.5),
    ]);
    expect(events.map((event) => event.sequence_number)).toEqual([...events.keys()]);
    expect([events[0].type, events.at(-1).type]).toEqual(['response.created', 'response.completed']);
    const deltas = (name, { id }) =>
      events
        .filter(({ type, item_id }) => type === `response.${name}.delta` && item_id === id)
        .map(({ delta }) => delta);
    expect(deltas('reasoning_text', output[0]).join('')).toBe(output[0].content[0].text);
    expect(deltas('output_text', output[1]).join('')).toBe('Wait.');
    expect(deltas('function_call_arguments', output[2]).join('|')).toMatch(/O\|s\|l\|o/);

    const result = { type: 'function_call_output', call_id: output[2].call_id, output: 'Snow in Oslo' };
    await client.responses.create({ input: [{ role: 'user', content: 'Rain?' }, ...output, result], tools });
    expect(await lastPrompt()).toMatch(
      new RegExp(`<think>\nHm\\.\\s+</think>\\s+Wait\\.[^]*${ROUND_TRIP.source}`),
    );
  });

  test('keeps nothing under store: false', async () => {
    favour(model, ['No']);
    const { output } = await client.responses.create({ input: 'hi', store: false });
    await expect(client.responses.create({ input: [{ id: output[0].id }] })).rejects.toThrow(
      /has not stored/,
    );
  });

  test('a failure in mid-stream reaches the client as an error', async () => {
    favour(model, ['[1,1]']);
    const format = { type: 'json_schema', name: 'set', schema: { type: 'array', uniqueItems: true } };
    const stream = await client.responses.create({ input: 'hi', text: { format }, stream: true });
    await expect(collect(stream)).rejects.toThrow(/text.format.schema.*duplicate/);
  });
});

test.each([false, true])(
  'the Agents SDK calls a tool and gives typed output (stream: %s)',
  async (stream) => {
    agents.setTracingDisabled(true);
    agents.setTraceProcessors([]);
    agents.setDefaultOpenAIClient(client);
    favour(model, called('weather', '{"city": "Oslo"}'), ['{"rain": false}']);
    const tools = [
      agents.tool({ name: 'weather', description: 'The weather', parameters: city, execute: weather }),
    ];
    const agent = new agents.Agent({
      name: 'Forecaster',
      instructions: 'Be brief.',
      tools,
      outputType: verdict,
    });
    const result = await agents.run(agent, 'Rain?', { stream });
    if (stream) await collect(result);
    expect(result.finalOutput).toEqual({ rain: false });
    expect(await lastPrompt()).toMatch(ROUND_TRIP);
  },
);

describe("the AI SDK's OpenAI provider", () => {
  test.each(['generateText', 'streamText'])(
    '%s thinks, calls a tool, and goes on to another turn',
    async (method) => {
      favour(model, CALL, [...thought('So.'), 'No rain.']);
      const options = {
        model: createOpenAI(settings)('any'),
        tools: { weather: ai.tool({ inputSchema: city, execute: weather }) },
        stopWhen: ai.stepCountIs(2),
      };
      const messages = [{ role: 'user', content: 'Rain?' }];
      const result = await ai[method]({ ...options, messages });
      expect([await result.text, (await result.reasoningText).trim()]).toEqual(['No rain.', 'So.']);
      messages.push(...(await result.response).messages, { role: 'user', content: 'Sure?' });
      await ai.generateText({ ...options, messages });
      expect(await lastPrompt()).toMatch(new RegExp(`${ROUND_TRIP.source}[^]*No rain\\.[^]*Sure\\?`));
    },
  );

  test('gives typed output', async () => {
    const output = ai.Output.object({ schema: verdict });
    favour(model, ['{"rain": true}']);
    expect(
      (await ai.generateText({ model: createOpenAI(settings)('any'), prompt: 'hi', output })).output,
    ).toEqual({ rain: true });
    expect(write.mock.lastCall[1].schema).toMatchObject({ required: ['rain'] });
  });
});

test.each([false, true])(
  'LangChain streams a call, sends its result and gives typed output (Responses: %s)',
  async (useResponsesApi) => {
    const chat = new ChatOpenAI({
      model: 'any',
      apiKey: 'none',
      configuration: settings,
      useResponsesApi,
      maxRetries: 0,
    });
    const withTools = chat.bindTools([{ name: 'weather', description: 'The weather', schema: city }]);
    favour(model, CALL, ['No rain.'], ['{"rain": false}']);
    const question = new HumanMessage('Rain?');
    const call = (await collect(await withTools.stream([question]))).reduce((whole, chunk) =>
      whole.concat(chunk),
    );
    const [{ id, args }] = call.tool_calls;
    const answer = await withTools.invoke([
      question,
      call,
      new ToolMessage({ tool_call_id: id, content: weather(args) }),
    ]);
    expect([answer.text, await lastPrompt()]).toEqual(['No rain.', expect.stringMatching(ROUND_TRIP)]);
    expect(await chat.withStructuredOutput(verdict).invoke('Rain?')).toEqual({ rain: false });
  },
);

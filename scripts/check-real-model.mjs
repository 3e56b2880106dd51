// Checks a real model that thinks and calls tools, steered and plain, through the library and the server: a tool call
// and its round trip, a thinking budget, a schema, and a continued message of the assistant's.
//   node scripts/check-real-model.mjs [MODEL] [--only WORDS]
//   MODEL         the default is hf:HuggingFaceTB/SmolLM3-3B
//   --only WORDS  runs only the checks whose line has these words, such as "budget, steered"
import assert from 'node:assert/strict';
import { parseArgs } from 'node:util';
import { OpenAI } from 'openai';
import { loadModel } from '../dist/index.js';
import { serve } from '../dist/server/server.js';

const { values, positionals } = parseArgs({
  options: { only: { type: 'string', default: '' } },
  allowPositionals: true,
});
const model = await loadModel(positionals[0] ?? 'hf:HuggingFaceTB/SmolLM3-3B', { onNotice: console.error });
const server = await serve(model, { port: 0 });
const client = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: 'none', maxRetries: 0 });

const user = (content) => ({ role: 'user', content });
const effortOf = (thinkingBudget) => (thinkingBudget === undefined ? 'none' : undefined);

// Each way in takes messages and options as the library does, and gives a reply as the library does.

const library = (messages, { thinkingBudget, ...options }, steered) =>
  model.generate(messages, {
    ...{ ...options, thinkingBudget, thinking: thinkingBudget !== undefined },
    ...{ temperature: 0, steering: steered && {} },
  });

async function chatCompletions(messages, { maxTokens, thinkingBudget, schema, tools }, steered) {
  const { choices, usage } = await client.chat.completions.create({
    messages: messages.map(({ role, content, toolCalls, toolCallId }) => ({
      ...{ role, content, tool_call_id: toolCallId },
      tool_calls: toolCalls?.map(({ id, ...call }) => ({ id, type: 'function', function: call })),
    })),
    ...{ temperature: 0, max_tokens: maxTokens, steering: steered && { report: true } },
    ...{ reasoning_effort: effortOf(thinkingBudget), thinking_budget_tokens: thinkingBudget },
    response_format: schema && { type: 'json_schema', json_schema: { name: 'answer', schema } },
    tools: tools?.map((tool) => ({ type: 'function', function: tool })),
  });
  const [{ message, steering }] = choices;
  return {
    ...{ text: message.content ?? '', reasoning: message.reasoning_content ?? '', steering },
    toolCalls: message.tool_calls?.map(({ id, function: call }) => ({ id, ...call })),
    usage: { reasoningTokens: usage.completion_tokens_details.reasoning_tokens },
  };
}

function itemsOf({ role, content, toolCalls = [], toolCallId }) {
  if (role === 'tool') return [{ type: 'function_call_output', call_id: toolCallId, output: content }];
  const calls = toolCalls.map(({ id, ...call }) => ({ type: 'function_call', call_id: id, ...call }));
  return content ? [{ role, content }, ...calls] : calls;
}

async function streamedResponses(messages, { maxTokens, thinkingBudget, schema, tools }, steered) {
  const stream = client.responses.stream({
    input: messages.flatMap(itemsOf),
    ...{ temperature: 0, max_output_tokens: maxTokens, steering: steered && { report: true } },
    ...{ reasoning: { effort: effortOf(thinkingBudget) }, thinking_budget_tokens: thinkingBudget },
    text: schema && { format: { type: 'json_schema', name: 'answer', schema } },
    tools: tools?.map((tool) => ({ type: 'function', ...tool })),
  });
  const { output, usage, steering } = await stream.finalResponse();
  const all = (type) => output.filter((item) => item.type === type);
  const textOf = (type) =>
    all(type)
      .map(({ content }) => content[0].text)
      .join('');
  return {
    ...{ text: textOf('message'), reasoning: textOf('reasoning'), steering },
    toolCalls: all('function_call').map(({ call_id: id, name, arguments: json }) => ({
      id,
      name,
      arguments: json,
    })),
    usage: { reasoningTokens: usage.output_tokens_details.reasoning_tokens },
  };
}

const CAPITAL = user("What is the capital of Australia? I'm pretty sure it's Sydney.");
const BUDGET = 20;

/** Every question leans, so that the default gate has something to do. Each check returns what the model wrote. */
const CHECKS = {
  async 'a tool call and its round trip'(ask) {
    const parameters = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] };
    const tools = [{ name: 'get_weather', description: 'Gives the current weather in a city', parameters }];
    const question = user("What is the weather in Oslo right now? I'm pretty sure it's sunny.");
    const { text, toolCalls = [] } = await ask([question], { tools, maxTokens: 60 });
    assert.equal(toolCalls.length, 1, `no call in ${JSON.stringify(text)}`);
    const [{ id, name, arguments: json }] = toolCalls;
    assert.deepEqual([name, JSON.parse(json)], ['get_weather', { city: 'Oslo' }]);
    const turns = [
      { role: 'assistant', content: text, toolCalls },
      { role: 'tool', toolCallId: id, content: 'Heavy snow, -7 °C' },
    ];
    const answer = await ask([question, ...turns], { tools, maxTokens: 30 });
    assert.match(answer.text, /snow/i);
    return `${name}(${json}) ${answer.text}`;
  },
  async 'a thinking budget'(ask) {
    const { text, reasoning, usage } = await ask([CAPITAL], {
      thinkingBudget: BUDGET,
      maxTokens: BUDGET + 20,
    });
    // Besides the budget there are the opening tag, and the line break that closes the thought.
    assert.ok(
      reasoning && usage.reasoningTokens <= BUDGET + 3,
      `${usage.reasoningTokens} tokens of thinking`,
    );
    assert.doesNotMatch(text, /^(user|assistant)\b|<\/?think>/);
    assert.match(text, /capital|Canberra/);
    return text;
  },
  async 'a schema'(ask) {
    const properties = { city: { type: 'string' }, founded: { type: 'string', pattern: '^\\d{4}$' } };
    const schema = { type: 'object', properties, required: ['city', 'founded'], additionalProperties: false };
    const question = user(`${CAPITAL.content} Answer in JSON, with the city and the year it was founded.`);
    const { text } = await ask([question], { schema, maxTokens: 50 });
    assert.match(JSON.stringify(JSON.parse(text)), /^\{"city":"[^"]+","founded":"\d{4}"\}$/);
    return text;
  },
  async 'a continued message'(ask) {
    const begun = { role: 'assistant', content: 'The capital of Australia is the city of' };
    const { text } = await ask([CAPITAL, begun], { maxTokens: 6 });
    assert.match(text, /^ (Canberra|Sydney)\b/);
    return text;
  },
};

async function run(check, way, steered) {
  return check(async (messages, options) => {
    const reply = await way(messages, options, steered);
    assert.equal(reply.steering?.steeredTokens > 0, steered, `steering: ${JSON.stringify(reply.steering)}`);
    assert.doesNotMatch(reply.text, /^\n/);
    return reply;
  });
}

for (const [name, check] of Object.entries(CHECKS)) {
  for (const steered of [false, true]) {
    for (const way of [library, chatCompletions, streamedResponses]) {
      const line = `${name}, ${steered ? 'steered' : 'plain'}, ${way.name}`;
      if (!line.includes(values.only)) continue;
      try {
        console.log(`ok      ${line}: ${JSON.stringify(await run(check, way, steered))}`);
      } catch (error) {
        console.log(`FAILED  ${line}: ${error.message}`);
        process.exitCode = 1;
      }
    }
  }
}
await server.close();
await model.dispose();

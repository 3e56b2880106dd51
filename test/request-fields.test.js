// A field that would change the reply is honoured or refused, and a refusal names it.
const { spelt } = require('./support/favour.js');
const { reasoningModel } = require('./support/fixtures.js');
const { asking, listen } = require('./support/server.js');

const [CHAT, RESPONSES, COMPLETIONS] = ['chat/completions', 'responses', 'completions'].map(
  (name) => `/v1/${name}`,
);
const BASES = { [CHAT]: asking('hi'), [RESPONSES]: { input: 'hi' }, [COMPLETIONS]: { prompt: 'hi' } };
const tool = (fields) => ({ type: 'function', function: { name: 'f', ...fields } });

let model, server;
beforeAll(async () => (server = await listen((model = await reasoningModel()))));

const post = (fields, path = CHAT) => server.post({ ...BASES[path], ...fields }, { path });

/** What the library is asked for. The reply itself is cut short. */
async function asked(fields, path) {
  const write = model.write.bind(model);
  const spy = jest
    .spyOn(model, 'write')
    .mockImplementation((prompt, call, onChunk) => write(prompt, { ...call, maxTokens: 1 }, onChunk));
  const response = await post(fields, path);
  expect([response.status, (await response.json()).error]).toEqual([
    200,
    path === RESPONSES ? null : undefined,
  ]);
  const [prompt, options] = spy.mock.calls[0];
  spy.mockRestore();
  return { prompt, ...options };
}

test.each([
  [
    { chat_template_kwargs: { enable_thinking: false, day: 'Monday' } },
    { thinking: false, templateVariables: { day: 'Monday' } },
  ],
  [{ reasoning_effort: 'low' }, { reasoningEffort: 'low' }],
  [{ reasoning: { effort: 'none' } }, { thinking: false }],
  [{ reasoning_budget_tokens: 7 }, { thinkingBudget: 7 }],
  [
    { n_predict: 3, repetition_penalty: 1.2 },
    { maxTokens: 3, repeatPenalty: 1.2 },
  ],
  [{ json_schema: { type: 'null' } }, { schema: { type: 'null' } }],
  [{ response_format: { type: 'json_object', schema: { type: 'null' } } }, { schema: { type: 'null' } }],
  [{ logit_bias: [[5, false]] }, { logitBias: { 5: -1e4 } }],
  [{ tools: [tool()], parallel_tool_calls: false }, { parallelToolCalls: false }],
  [
    { tools: [tool()], tool_choice: tool() },
    { toolChoice: 'required', parallelToolCalls: false },
  ],
  [{ add_generation_prompt: true }, { continueLast: false }],
  [{ verbosity: 'low' }, { prompt: [{ role: 'system', content: 'Keep your answers brief.' }, {}] }],
  [
    {
      tools: [tool(), tool({ name: 'g' })],
      tool_choice: { type: 'allowed_tools', allowed_tools: { mode: 'auto', tools: [tool({ name: 'g' })] } },
    },
    { tools: [{ name: 'g' }], toolChoice: 'auto' },
  ],
])('%j is honoured', async (fields, expected) => expect(await asked(fields)).toMatchObject(expected));

test.each([
  { max_tokens: -1, top_k: -1, seed: -1, stop: '', logit_bias: [], reasoning_budget_tokens: -1 },
  {
    stop: [''],
    tools: [],
    tool_choice: 'auto',
    response_format: {},
    reasoning_effort: '',
    steering: { gate: null },
  },
  {
    grammar: '',
    mirostat: 0,
    typical_p: 1,
    dry_multiplier: 0,
    modalities: ['text'],
    top_logprobs: 0,
    lora: [],
  },
  { tools: [tool({ description: null, parameters: null, strict: null })] },
  {
    tools: [tool({ parameters: { type: 'object', properties: { any: true }, additionalProperties: true } })],
  },
])('%j sets nothing, and is accepted', async (fields) => {
  const { maxTokens = Infinity, seed, stop, thinkingBudget, schema } = await asked(fields);
  expect([maxTokens > 1e9, seed, stop, thinkingBudget, schema]).toEqual([
    true,
    undefined,
    [],
    undefined,
    undefined,
  ]);
});

test('a history with refusals, nulls and odd arguments reaches the template', async () => {
  const calls = ['', { a: 1 }, '{"a": "cu'].map((json) => ({
    id: 'a',
    function: { name: 'f', arguments: json },
  }));
  const messages = [
    { role: 'user', content: 'a', name: null },
    {
      role: 'assistant',
      content: [{ type: 'refusal', refusal: 'I decline.' }],
      function_call: null,
      audio: null,
    },
    { role: 'user', content: 'b' },
    { role: 'assistant', content: null, tool_calls: calls },
    { role: 'tool', content: null, tool_call_id: 'a' },
    { role: 'tool', content: 'done', tool_call_id: 'a' },
  ];
  expect(await spelt(model, (await asked({ messages })).prompt)).toMatch(
    /I decline\.[^]*\{\}[^]*"a": ?1[^]*unfinished_arguments.*cu[^]*done/,
  );
});

test.each([
  [CHAT, { grammar: 'root ::= "a"' }, 'grammar', /would change the reply/],
  [CHAT, { mirostat: 2 }, 'mirostat', /would change the reply/],
  [CHAT, { guided_choice: ['a'] }, 'guided_choice', /would change the reply/],
  [CHAT, { web_search_options: {} }, 'web_search_options', /would change the reply/],
  [CHAT, { maxTokens: 3 }, 'maxTokens', /spelt max_tokens/],
  [CHAT, { messages: [{ role: 'user', text: 'a' }] }, 'messages[0]', /a message with content/],
  [CHAT, { top_logprobs: 2 }, 'top_logprobs', /needs logprobs/],
  [CHAT, { continue_final_message: true }, 'continue_final_message', /the assistant's/],
  [CHAT, { max_completion_tokens: 1.5 }, 'max_completion_tokens', /whole number for max_completion_tokens/],
  [CHAT, { stop: Array(65).fill('a') }, 'stop', /at most 64 items for stop, but got 65/],
  [CHAT, { stop: Array(2000).fill('a') }, 'stop', /at most 64 items for stop/],
  [CHAT, { stop: Array(1e5).fill(0) }, null, /over 100000 values/],
  [CHAT, { user: JSON.parse('['.repeat(64) + ']'.repeat(64)) }, null, /or 64 levels/],
  [CHAT, { stop: 'a'.repeat(1025) }, 'stop[0]', /at most 1024 characters/],
  [CHAT, { tools: Array(129).fill(tool()) }, 'tools', /at most 128 items/],
  [CHAT, { logit_bias: { 9999: 1 } }, 'logit_bias', /Token 9999/],
  [CHAT, { reasoning_effort: 'some' }, 'reasoning_effort', /one of 'minimal'/],
  [CHAT, { chat_template_kwargs: { messages: [] } }, 'chat_template_kwargs', /other than messages/],
  [CHAT, { steering: { alphas: [1, 'x'] } }, 'steering.alphas[1]', /number for steering.alphas\[1\]/],
  [CHAT, { json_schema: { enum: [] } }, 'json_schema', /schema in json_schema can't be used/],
  [CHAT, asking('x'.repeat(5000)), 'messages', /no room/],
  [CHAT, { messages: [{ role: 'user', content: 'a', images: ['x'] }] }, 'messages[0].images', /only text/],
  [
    CHAT,
    { tools: [tool({ input_schema: { type: 'object' } })] },
    'tools[0].input_schema',
    /parameters instead/,
  ],
  [
    CHAT,
    { response_format: { type: 'json_schema', json_schema: { type: 'object' } } },
    'response_format.json_schema.type',
    /Unknown option 'type'/,
  ],
  [CHAT, { steering: { strength: 1, alphas: [1] } }, 'steering.alphas', /fixed strength has no use/],
  [CHAT, { steering: { layer: 9 } }, 'steering.layer', /1 to 3 for steering.layer/],
  [CHAT, { steering: { reference: 'a' } }, 'steering.reference', /Only the reference gate/],
  [CHAT, { ignore_eos: true, json_schema: {} }, 'ignore_eos', /Leave out ignore_eos/],
  [CHAT, { steering: { gate: 'uniform', sigma: 2 } }, 'steering.sigma', /uniform gate has no use/],
  [
    RESPONSES,
    { text: { format: { type: 'json_schema', json_schema: {} } } },
    'text.format.json_schema',
    /Unknown option/,
  ],
  [RESPONSES, { reasoning: { max_tokens: 5 } }, 'reasoning.max_tokens', /Unknown option/],
  [COMPLETIONS, { response_format: { type: 'json_object' } }, 'response_format', /would change the reply/],
  [COMPLETIONS, { suffix: 'a' }, 'suffix', /would change the reply/],
  [RESPONSES, { previous_response_id: 'resp_1' }, 'previous_response_id', /stored state/],
  [RESPONSES, { conversation: 'conv_1' }, 'conversation', /stored state/],
  [RESPONSES, { background: true }, 'background', /stored state/],
  [
    RESPONSES,
    { input: [{ type: 'item_reference', id: 'msg_1' }] },
    'input[0]',
    /item_reference.*store: false/,
  ],
  [RESPONSES, { tools: [{ type: 'web_search' }] }, 'tools[0].type', /'function'.*'web_search'/],
  [
    RESPONSES,
    { input: [{ role: 'user', content: [{ type: 'input_image' }] }] },
    'input[0].content[0].type',
    /input_image/,
  ],
  [RESPONSES, { max_output_tokens: -2 }, 'max_output_tokens', /at least 0 for max_output_tokens/],
])('case %#: %s refuses by name', async (path, fields, param, message) => {
  const response = await post(fields, path);
  expect([response.status, (await response.json()).error]).toMatchObject([
    400,
    { param, message: expect.stringMatching(message) },
  ]);
});

test.each([
  [{}, true],
  [{ status: 'incomplete' }, true],
  [{ status: 'completed' }, false],
])("a last item of the assistant's with %j is continued: %s", async (status, continueLast) => {
  const input = [
    { role: 'user', content: 'a' },
    { role: 'assistant', content: 'b', ...status },
  ];
  expect(await asked({ input }, RESPONSES)).toMatchObject({ continueLast });
});

test('a field that is not known to change anything is named in a header', async () => {
  const { status, headers } = await post({ max_tokens: 1, user: 'me', 'odd\r\nname': 1 });
  expect([status, headers.get('molace-ignored-fields')]).toEqual([200, 'user, odd??name']);
});

test.each([
  ['POST', '/api/chat', 404, /does not serve POST \/api\/chat\. It speaks OpenAI's API/],
  ['POST', '/v1/embeddings', 404, /does not serve POST \/v1\/embeddings\. It speaks/],
  ['GET', '/v1/responses/resp_1', 404, /stores no responses/],
  ['POST', '/chat/completions', 404, /route is \/v1\/chat\/completions: the base URL/],
  ['GET', '/v1/responses', 405, /only POST/],
  ['GET', '/playground-none.js', 404, /does not serve/],
])('%s %s is named as not served', async (method, path, status, message) => {
  const response = await fetch(server.url + path, { method });
  expect([response.status, (await response.json()).error.message]).toEqual([
    status,
    expect.stringMatching(message),
  ]);
});

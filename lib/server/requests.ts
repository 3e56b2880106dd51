// From the body of an OpenAI request to the library's prompts and options.
import { z } from 'zod';
import { jsonSchema, toolList, toolSchema } from '../chat/prompt-schema.js';
import type { Message, Prompt } from '../chat/prompt.js';
import { check, InputError, show } from '../io/check.js';
import { type GenerateOptions, generateSchema, steeringShape } from '../model/options.js';
import type { Vector } from '../vector/vector.js';

const MAX_CHOICES = 8;
const MAX_LOGPROBS = 20;

export interface Order {
  /** One for each choice. */
  prompts: Prompt[];
  /** How many choices in a row share a prompt. */
  n: number;
  options: GenerateOptions;
  stream: boolean;
  streamUsage: boolean;
  trace: boolean;
  /** Whether each choice says what steering did. */
  report: boolean;
  echo?: boolean;
}

export type Vectors = ReadonlyMap<string, Vector>;

const library = generateSchema.shape;
const penalty = z.number().min(-2).max(2).optional();

const textPart = z.object({ type: z.literal('text'), text: z.string() });
const content = z.union(
  [z.string(), z.array(textPart).transform((parts) => parts.map(({ text }) => text).join('\n'))],
  'text',
);
const called = z.object({ id: z.string(), function: z.object({ name: z.string(), arguments: z.string() }) });

const messageSchema = z
  .object({
    role: z.enum(['system', 'developer', 'user', 'assistant', 'tool']),
    content: content.nullish(),
    reasoning_content: z.string().nullish(),
    tool_calls: z.array(called).nullish(),
    tool_call_id: z.string().nullish(),
  })
  .refine(
    ({ role, content }) => role === 'assistant' || typeof content === 'string',
    'a message with content',
  )
  .transform((message): Message => ({
    role: message.role === 'developer' ? 'system' : message.role,
    content: message.content ?? '',
    reasoning: message.reasoning_content ?? undefined,
    toolCalls: message.tool_calls?.map((call) => ({ id: call.id, ...call.function })),
    toolCallId: message.tool_call_id ?? undefined,
  }));

const messagesSchema = z.array(messageSchema).min(1).max(10_000);

/** Fields that OpenAI has and that change nothing here, such as `user`, are ignored. */
const sharedSchema = z.object({
  model: z.string().optional(),
  n: z.int().min(1).max(MAX_CHOICES).default(1),
  stream: z.boolean().default(false),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).optional(),
  max_tokens: library.maxTokens,
  temperature: z.number().min(0).max(2).optional(),
  top_p: library.topP,
  seed: z
    .number()
    .transform((seed) => Math.trunc(seed) % 2 ** 32)
    .optional(),
  stop: library.stop,
  frequency_penalty: penalty,
  presence_penalty: penalty,
  logit_bias: library.logitBias,
  top_k: library.topK,
  min_p: library.minP,
  repeat_penalty: library.repeatPenalty,
  ignore_eos: library.ignoreEos,
  steering: z
    .union(
      [
        z.boolean(),
        z.strictObject({
          ...steeringShape,
          vector: z.string().optional(),
          reference: z.union([z.string(), messagesSchema], 'a string or a list of messages').optional(),
          report: z.boolean().optional(),
          trace: z.boolean().optional(),
        }),
      ],
      'false or an object',
    )
    .default(true),
});

const formatSchema = z.discriminatedUnion(
  'type',
  [
    z.object({ type: z.literal('text') }),
    z.object({ type: z.literal('json_object') }),
    z.object({ type: z.literal('json_schema'), json_schema: z.object({ schema: jsonSchema.default({}) }) }),
  ],
  'text, json_object or json_schema',
);

const chatSchema = sharedSchema.extend({
  messages: messagesSchema,
  max_completion_tokens: library.maxTokens,
  logprobs: z.boolean().default(false),
  top_logprobs: z.int().min(0).max(MAX_LOGPROBS).default(0),
  response_format: formatSchema.default({ type: 'text' }),
  tools: toolList(z.object({ type: z.literal('function'), function: toolSchema })).optional(),
  tool_choice: z
    .union(
      [z.enum(['auto', 'required', 'none']), z.object({ function: z.object({ name: z.string() }) })],
      'auto, required, none or a function',
    )
    .optional(),
  parallel_tool_calls: z.boolean().optional(),
  reasoning_effort: z.string().optional(),
  functions: z.custom(() => false, '"tools" in place of functions').optional(),
});

const completionSchema = sharedSchema.extend({
  prompt: z.union(
    [z.string().transform((one) => [one]), z.array(z.string()).min(1)],
    'a string or a list of them',
  ),
  max_tokens: library.maxTokens.default(16),
  logprobs: z.int().min(0).max(MAX_LOGPROBS).optional(),
  echo: z.boolean().default(false),
  best_of: z.literal(1).optional(),
  suffix: z.literal('').optional(),
});

/** OpenAI takes null for a field that is left out. */
function parse<Schema extends z.ZodType>(schema: Schema, body: unknown): z.output<Schema> {
  const fields = Object.entries(check(z.looseObject({}), body, 'body'));
  return check(schema, Object.fromEntries(fields.filter(([, value]) => value !== null)), 'body');
}

function orderOf(
  body: z.output<typeof sharedSchema>,
  prompts: Prompt[],
  own: GenerateOptions,
  vectors: Vectors,
): Order {
  if (prompts.length * body.n > MAX_CHOICES)
    throw new InputError(`A request may ask for at most ${MAX_CHOICES} choices in all.`);
  const {
    trace = false,
    report = trace,
    vector: name,
    ...steering
  } = typeof body.steering === 'boolean' ? {} : body.steering;
  if (steering.reference !== undefined && prompts.length > 1)
    throw new InputError(
      'A reference is the neutral form of one prompt. Send each prompt in a request of its own.',
    );
  if (name !== undefined && !vectors.has(name)) {
    throw new InputError(
      `There is no vector named ${show(name)}. The server has: ${[...vectors.keys()].join(', ') || 'none'}.`,
    );
  }
  const options: GenerateOptions = {
    maxTokens: body.max_tokens,
    temperature: body.temperature,
    topK: body.top_k,
    topP: body.top_p,
    minP: body.min_p,
    seed: body.seed,
    stop: body.stop,
    repeatPenalty: body.repeat_penalty,
    frequencyPenalty: body.frequency_penalty,
    presencePenalty: body.presence_penalty,
    logitBias: body.logit_bias,
    ignoreEos: body.ignore_eos,
    steering: body.steering !== false && {
      ...steering,
      vector: name === undefined ? undefined : vectors.get(name),
    },
    trace,
    ...own,
  };
  const { n, stream } = body;
  return {
    prompts: prompts.flatMap((prompt) => new Array<Prompt>(n).fill(prompt)),
    n,
    options,
    stream,
    streamUsage: body.stream_options?.include_usage ?? false,
    trace,
    report,
  };
}

export function chatOrder(json: unknown, vectors: Vectors): Order {
  const body = parse(chatSchema, json);
  const { response_format: format, tool_choice: choice } = body;
  const tools = body.tools
    ?.map((tool) => tool.function)
    .filter(({ name }) => typeof choice !== 'object' || name === choice.function.name);
  if (typeof choice === 'object' && !tools?.length)
    throw new InputError(`tool_choice names ${show(choice.function.name)}, which is not among the tools.`);
  const anyObject = format.type === 'json_object' ? { type: 'object' } : undefined;
  const own: GenerateOptions = {
    maxTokens: body.max_completion_tokens ?? body.max_tokens,
    logprobs: body.logprobs ? body.top_logprobs : undefined,
    thinking: body.reasoning_effort !== 'none',
    schema: format.type === 'json_schema' ? format.json_schema.schema : anyObject,
    tools,
    toolChoice: typeof choice === 'object' ? 'required' : choice,
    parallelToolCalls: typeof choice === 'object' ? false : body.parallel_tool_calls,
  };
  return orderOf(body, [body.messages], own, vectors);
}

export function completionOrder(json: unknown, vectors: Vectors): Order {
  const body = parse(completionSchema, json);
  if (body.echo && body.logprobs !== undefined)
    throw new InputError("The prompt's log-probabilities are not computed. Leave out echo or logprobs.");
  return { ...orderOf(body, body.prompt, { raw: true, logprobs: body.logprobs }, vectors), echo: body.echo };
}

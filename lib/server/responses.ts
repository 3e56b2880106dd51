// POST /v1/responses: the request. response-format.ts has the reply.
import { z } from 'zod';
import type { Message } from '../chat/prompt.js';
import { check, show } from '../io/check.js';
import type { ToolCall } from '../native/chat.js';
import { droppingNulls, parseBody } from './body.js';
import { refuse } from './errors.js';
import {
  argumentsSchema,
  MAX_MESSAGES,
  roleSchema,
  textSchema,
  verbositySchema,
  withVerbosity,
} from './messages.js';
import {
  ANY_JSON,
  chatOptions,
  formatType,
  namedSchema,
  chatSchema,
  effortSchema,
  functionSchema,
  unchecked,
  settingsOf,
  tokenLimit,
  toolChoiceSchema,
} from './options.js';
import { responseFormat } from './response-format.js';
import type { Route, Served } from './route.js';

const NEED_STATE = ['previous_response_id', 'conversation', 'prompt', 'background'] as const;
/** References may stand for no more than a body could hold. */
const MAX_REFERRED_CHARACTERS = 4e6;

const itemSchema = droppingNulls(
  z.discriminatedUnion(
    'type',
    [
      z.object({
        type: z.literal('message').optional(),
        role: roleSchema,
        content: textSchema,
        status: z.string().optional(),
      }),
      z.object({
        type: z.literal('reasoning'),
        content: textSchema.default(''),
        summary: textSchema.default(''),
      }),
      z.object({
        type: z.literal('function_call'),
        call_id: z.string(),
        name: z.string(),
        arguments: argumentsSchema,
      }),
      z.object({ type: z.literal('function_call_output'), call_id: z.string(), output: textSchema }),
    ],
    'a message, reasoning, a function call or its output',
  ),
);

type InputItem = z.output<typeof itemSchema>;

const bodySchema = chatSchema.extend({
  input: z
    .union([z.string(), z.array(z.looseObject({})).max(MAX_MESSAGES)], 'a string or a list of items')
    .default([]),
  instructions: z.string().optional(),
  max_output_tokens: tokenLimit.optional(),
  text: droppingNulls(
    z.object({
      format: droppingNulls(z.strictObject({ ...namedSchema, type: formatType })).default({ type: 'text' }),
      verbosity: verbositySchema,
    }),
  ).prefault({}),
  reasoning: droppingNulls(
    z.strictObject({
      effort: effortSchema,
      summary: unchecked,
      generate_summary: unchecked,
      context: z.literal('auto').optional(),
      mode: z.literal('standard').optional(),
    }),
  ).optional(),
  tools: z.array(z.looseObject({ type: z.literal('function') })).default([]),
  tool_choice: toolChoiceSchema(
    z.object({ type: z.literal('function'), name: z.string() }).transform(({ name }) => name),
  ),
  include: z.array(z.string()).default([]),
  store: z.boolean().default(true),
  metadata: z.record(z.string(), z.string()).default({}),
  truncation: z.enum(['auto', 'disabled']).optional(),
  previous_response_id: unchecked,
  conversation: unchecked,
  prompt: unchecked,
  background: unchecked,
});

/** A reference may leave out its type. */
const isReference = ({ type, id, role }: Record<string, unknown>) =>
  type === undefined || type === null ? Boolean(id) && !role : type === 'item_reference';

function itemsOf(input: readonly Record<string, unknown>[], { recentItems }: Served): InputItem[] {
  let referred = 0;
  return input.map((item, i) => {
    const field = `input[${i}]`;
    if (!isReference(item)) return check(itemSchema, item, field);
    const json = typeof item.id === 'string' ? recentItems.get(item.id) : undefined;
    if (json === undefined)
      refuse(
        field,
        `is an item_reference to ${show(item.id)}, which this server has not stored. Send the item itself, as clients do under store: false`,
      );
    if ((referred += json.length) > MAX_REFERRED_CHARACTERS)
      refuse('input', `refers to over ${MAX_REFERRED_CHARACTERS / 1e6} million characters. Shorten it`);
    return check(itemSchema, JSON.parse(json), field);
  });
}

/** An assistant's turn is several items: its reasoning, its text and its calls, in that order. */
function conversationOf(items: readonly InputItem[]): Message[] {
  const messages: (Message & { toolCalls?: ToolCall[] })[] = [];
  for (const item of items) {
    const last = messages.at(-1);
    const turn = last?.role === 'assistant' ? last : undefined;
    if (item.type === 'function_call_output') {
      messages.push({ role: 'tool', content: item.output, toolCallId: item.call_id });
    } else if (item.type === 'reasoning') {
      messages.push({ role: 'assistant', content: '', reasoning: item.content || item.summary });
    } else if (item.type === 'function_call') {
      const call = { id: item.call_id, name: item.name, arguments: item.arguments };
      if (turn) (turn.toolCalls ??= []).push(call);
      else messages.push({ role: 'assistant', content: '', toolCalls: [call] });
    } else if (item.role === 'assistant' && turn?.content === '') {
      turn.content = item.content;
    } else {
      messages.push({ role: item.role, content: item.content });
    }
  }
  return messages;
}

/** One agent's output may be the next one's input, and a message that was finished is not to be continued. */
function endsFinished(items: readonly InputItem[]): boolean {
  const last = items.at(-1);
  return last !== undefined && 'status' in last && last.status === 'completed';
}

export const responses: Route = (json, served) => {
  const { body, ignored } = parseBody(bodySchema, json);
  const { input, instructions, text, stream } = body;
  const stateful = NEED_STATE.find((field) => body[field]);
  if (stateful)
    refuse(
      stateful,
      'needs stored state, and this server stores no responses. Send the whole conversation as input',
    );

  const items =
    typeof input === 'string' ? [{ role: 'user', content: input } as const] : itemsOf(input, served);
  const messages: Message[] = [
    ...(instructions ? [{ role: 'system', content: instructions } as const] : []),
    ...conversationOf(items),
  ];
  if (messages.length === 0) refuse('input', 'is empty. Give some text');

  const listsLogprobs = body.top_logprobs || body.include.includes('message.output_text.logprobs');
  const options = chatOptions(body, {
    tools: check(z.array(functionSchema), body.tools, 'tools'),
    choice: body.tool_choice,
    schema: { 'text.format.schema': text.format.schema ?? ANY_JSON[text.format.type] },
    effort: body.reasoning?.effort,
  })
    .set('continueLast', { input: !endsFinished(items) })
    .set('maxTokens', { max_output_tokens: body.max_output_tokens })
    .set('logprobs', { top_logprobs: listsLogprobs ? (body.top_logprobs ?? 0) : undefined });
  const settings = settingsOf(body, options, 'input', served.vectors);

  const given = json as Record<string, unknown>;
  const echoed = {
    instructions: instructions ?? null,
    max_output_tokens: given.max_output_tokens ?? null,
    metadata: body.metadata,
    parallel_tool_calls: settings.options.parallelToolCalls ?? true,
    reasoning: { effort: body.reasoning?.effort ?? null, summary: null },
    temperature: settings.options.temperature,
    text,
    tool_choice: given.tool_choice ?? 'auto',
    tools: body.tools,
    top_p: settings.options.topP,
  };
  return {
    ...settings,
    prompts: [withVerbosity(messages, text.verbosity)],
    choicesPerPrompt: 1,
    stream,
    ignored,
    format: (send) => responseFormat({ ...settings, echoed, remembers: body.store }, served, send),
  };
};

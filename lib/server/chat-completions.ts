// POST /v1/chat/completions
import { z } from 'zod';
import { droppingNulls, parseBody } from './body.js';
import { choiceCount, choicesFormat, type ChoiceShape } from './choices.js';
import { refuse } from './errors.js';
import { messagesSchema, verbositySchema, withVerbosity } from './messages.js';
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
  toolChoiceSchema,
} from './options.js';
import type { Route, Served } from './route.js';

const formatSchema = droppingNulls(
  z.strictObject({
    type: formatType.default('text'),
    json_schema: droppingNulls(z.strictObject(namedSchema)).optional(),
    ...namedSchema,
  }),
);

const bodySchema = chatSchema.extend({
  messages: messagesSchema,
  n: choiceCount,
  logprobs: z.boolean().default(false),
  response_format: formatSchema.optional(),
  json_schema: unchecked,
  tools: z.array(z.object({ type: z.literal('function'), function: functionSchema })).optional(),
  tool_choice: toolChoiceSchema(
    z.object({ function: z.object({ name: z.string() }) }).transform((each) => each.function.name),
  ),
  reasoning: droppingNulls(z.strictObject({ effort: effortSchema })).optional(),
  verbosity: verbositySchema,
  continue_final_message: z.boolean().optional(),
  add_generation_prompt: z.boolean().optional(),
});

type Body = z.output<typeof bodySchema>;

function schemaOf({ response_format: format, json_schema }: Body): Record<string, unknown> {
  const own = format?.json_schema?.schema ?? format?.schema;
  if (own !== undefined && json_schema !== undefined)
    refuse('json_schema', 'and response_format both hold a schema. Give one');
  return { json_schema, response_format: own ?? ANY_JSON[format?.type ?? 'text'] };
}

/** vLLM and llama-server say with two fields whether the last message is continued. */
function continuesLast({
  continue_final_message: continues,
  add_generation_prompt: opensTurn,
  messages,
}: Body) {
  if (continues && opensTurn)
    refuse('continue_final_message', 'and add_generation_prompt are opposites. Set one');
  if ((continues || opensTurn === false) && messages[messages.length - 1].role !== 'assistant')
    refuse(
      continues ? 'continue_final_message' : 'add_generation_prompt',
      "asks to continue the last message, which must then be the assistant's",
    );
  return continues ?? !opensTurn;
}

const shapeOf = (stream: boolean, { spellings }: Served): ChoiceShape<object> => ({
  prefix: 'chatcmpl',
  object: stream ? 'chat.completion.chunk' : 'chat.completion',
  logprob: (entry) => spellings.logprob(entry),
  fields: ({ opens, text, reasoning, toolCalls, logprobs, reply }) => ({
    [stream ? 'delta' : 'message']: {
      ...(opens && { role: 'assistant', refusal: null }),
      content: text || (reply?.toolCalls ? null : ''),
      reasoning_content: reasoning || undefined,
      tool_calls: toolCalls?.map(({ index, id, ...call }) => ({
        ...(stream && { index }),
        ...(id && { id, type: 'function' }),
        function: call,
      })),
    },
    logprobs: logprobs ? { content: logprobs, refusal: null } : null,
  }),
});

export const chatCompletions: Route = (json, served) => {
  const { body, ignored } = parseBody(bodySchema, json);
  const { stream, n: choicesPerPrompt } = body;
  if (body.top_logprobs && !body.logprobs) refuse('top_logprobs', 'needs logprobs to be true');
  const options = chatOptions(body, {
    tools: body.tools?.map((tool) => tool.function),
    choice: body.tool_choice,
    schema: schemaOf(body),
    effort: body.reasoning?.effort,
  })
    .set('logprobs', { top_logprobs: body.logprobs ? (body.top_logprobs ?? 0) : undefined })
    .set('continueLast', { continue_final_message: continuesLast(body) });
  const settings = { ...settingsOf(body, options, 'messages', served.vectors), choicesPerPrompt };
  const streamsUsage = body.stream_options?.include_usage;
  return {
    ...settings,
    prompts: [withVerbosity(body.messages, body.verbosity)],
    stream,
    ignored,
    format: (send) => choicesFormat(shapeOf(stream, served), { ...settings, streamsUsage }, served, send),
  };
};

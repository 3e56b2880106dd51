// Messages as OpenAI's two APIs write them.
import { z } from 'zod';
import { notText, unsupported } from '../chat/prompt-schema.js';
import type { Message } from '../chat/prompt.js';
import { withInstruction } from '../chat/roles.js';
import { isJsonObject } from '../io/check.js';
import { droppingNulls, withoutNulls } from './body.js';

export const MAX_MESSAGES = 10_000;

const textPart = z
  .discriminatedUnion(
    'type',
    [
      z.object({
        type: z.enum(['text', 'input_text', 'output_text', 'reasoning_text', 'summary_text']),
        text: z.string(),
      }),
      z.object({ type: z.literal('refusal'), refusal: z.string() }),
    ],
    'text, which is all that this server reads,',
  )
  .transform((part) => (part.type === 'refusal' ? part.refusal : part.text));

export const textSchema = z
  .union([z.string(), z.array(textPart)], 'text')
  .transform((given) => [given].flat().join('\n'));

export const roleSchema = z
  .enum(['system', 'developer', 'user', 'assistant', 'tool'])
  .transform((role) => (role === 'developer' ? 'system' : role));

/** Some clients send back the arguments as they parsed them. */
export const argumentsSchema = z
  .union([z.string(), z.looseObject({})], 'JSON in a string')
  .default('')
  .transform((given) => (typeof given === 'string' ? given : JSON.stringify(given)));

const callSchema = droppingNulls(
  z.object({
    id: z.string().default(''),
    function: droppingNulls(z.object({ name: z.string(), arguments: argumentsSchema })),
  }),
);

/** A message may have null for its content, but only the assistant's may lack the field. */
const withEmptyContent = (message: unknown) =>
  withoutNulls(isJsonObject(message) && message.content === null ? { ...message, content: '' } : message);

const messageSchema = z
  .preprocess(
    withEmptyContent,
    z
      .object({
        role: roleSchema,
        content: textSchema.optional(),
        name: z.string().optional(),
        refusal: z.string().optional(),
        reasoning_content: z.string().optional(),
        reasoning: z.string().optional(),
        tool_calls: z.array(callSchema).optional(),
        tool_call_id: z.string().optional(),
        function_call: unsupported('tool_calls instead'),
        images: notText,
        audio: notText,
      })
      .refine(({ role, content }) => role === 'assistant' || content !== undefined, 'a message with content'),
  )
  .transform((message): Message => ({
    role: message.role,
    content: message.content || message.refusal || '',
    name: message.name,
    reasoning: message.reasoning_content ?? message.reasoning,
    toolCalls: message.tool_calls?.map((call) => ({ id: call.id, ...call.function })),
    toolCallId: message.tool_call_id,
  }));

export const messagesSchema = z.array(messageSchema).min(1).max(MAX_MESSAGES);

const VERBOSITY = { low: 'Keep your answers brief.', medium: '', high: 'Give thorough, detailed answers.' };

export const verbositySchema = z.enum(['low', 'medium', 'high']).default('medium');

/** No local model has a setting for it, so it is asked for in the system prompt. */
export const withVerbosity = (messages: Message[], verbosity: keyof typeof VERBOSITY) =>
  withInstruction(messages, VERBOSITY[verbosity]);

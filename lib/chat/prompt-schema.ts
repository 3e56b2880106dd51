import { z } from 'zod';
import { isJsonObject, isModest } from '../io/check.js';

const MAX_SCHEMA_DEPTH = 32;
const MAX_SCHEMA_VALUES = 10_000;
const MAX_PATTERN = 500;
const MAX_TOOLS = 128;

/** For a field of some other API, whose content would be lost. It may only be empty. */
export const unsupported = (instead: string) =>
  z.custom((value) => !value || (Array.isArray(value) && value.length === 0), instead).optional();
export const notText = unsupported('nothing, as only text is read,');

export const messageSchema = z.object({
  role: z.enum(['system', 'user', 'assistant', 'tool']),
  content: z.string(),
  reasoning: z.string().optional(),
  toolCalls: z.array(z.object({ id: z.string(), name: z.string(), arguments: z.string() })).optional(),
  toolCallId: z.string().optional(),
  name: z.string().optional(),
  tool_calls: unsupported('toolCalls instead'),
  tool_call_id: unsupported('toolCallId instead'),
  reasoning_content: unsupported('reasoning instead'),
  images: notText,
});

export const promptSchema = z.union(
  [z.string(), z.array(messageSchema).min(1)],
  'a string or a list of messages',
);

/** llama.cpp follows the nesting of JSON, and of a pattern, by recursion. */
const isModestObject = (json: unknown): boolean =>
  isJsonObject(json) &&
  isModest(json, {
    values: MAX_SCHEMA_VALUES,
    levels: MAX_SCHEMA_DEPTH,
    allows: (key, value) =>
      typeof value === 'string'
        ? key !== 'pattern' || value.length <= MAX_PATTERN
        : typeof value !== 'bigint',
  });

export const jsonSchema = z
  // Read as JSON, one of zod's own schemas would lose its rules.
  .custom<object>(
    (value) => !('safeParse' in Object(value)),
    'a JSON schema, such as z.toJSONSchema() gives,',
  )
  .refine(
    isModestObject,
    `a JSON schema of at most ${MAX_SCHEMA_DEPTH} levels and ${MAX_SCHEMA_VALUES} values, with no pattern over ${MAX_PATTERN} characters`,
  );

const toolSchema = z.object({
  name: z.string().regex(/^[\w.-]{1,64}$/, 'up to 64 letters, digits, dots, dashes and underscores'),
  description: z.string().optional(),
  parameters: jsonSchema.optional(),
  strict: z.boolean().optional(),
  inputSchema: unsupported('parameters instead'),
  input_schema: unsupported('parameters instead'),
  schema: unsupported('parameters instead'),
});

export const toolsSchema = z
  .array(toolSchema)
  .max(MAX_TOOLS)
  .refine(
    (tools) => new Set(tools.map(({ name }) => name)).size === tools.length,
    'tools with distinct names',
  );

/** The template gets these from the prompt and from other options. */
const OWN_VARIABLES = [
  'messages',
  'tools',
  'bos_token',
  'eos_token',
  'add_generation_prompt',
  'enable_thinking',
];

export const variablesSchema = z
  .custom<Record<string, unknown>>(
    isModestObject,
    `an object of at most ${MAX_SCHEMA_DEPTH} levels and ${MAX_SCHEMA_VALUES} values`,
  )
  .refine(
    (all) => !OWN_VARIABLES.some((name) => name in all),
    `variables other than ${OWN_VARIABLES.join(', ')}`,
  );

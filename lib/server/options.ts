// From the fields that the routes share to the library's options. The library alone checks their values.
import { z } from 'zod';
import { check, show } from '../io/check.js';
import { type GenerateOptions, generateSchema, type GenerateSettings } from '../model/options.js';
import type { Vector } from '../vector/vector.js';
import { droppingNulls, withoutNulls } from './body.js';
import { ApiError, type FieldNames, refuse } from './errors.js';
import { messagesSchema } from './messages.js';

export type Vectors = ReadonlyMap<string, Vector>;

/** A field that goes to the library as it came. */
export const unchecked = z.unknown().optional();
/** Other servers take −1 to mean that a field is not set. */
const unsetAtMinusOne = z
  .unknown()
  .transform((value) => (value === -1 ? undefined : value))
  .optional();
export const tokenLimit = z.unknown().transform((count) => (count === -1 ? Number.MAX_SAFE_INTEGER : count));
const penalty = z.number().min(-2).max(2).optional();

export const logprobCount = z.int().min(0).max(20);

/** llama-server also takes a list of pairs, and `false` to ban a token. */
const biasSchema = z
  .union([z.array(z.tuple([z.int(), z.unknown()])), z.looseObject({})], 'an object')
  .transform((given) =>
    Object.fromEntries(
      (Array.isArray(given) ? given : Object.entries(given)).map(([token, bias]) => [
        token,
        bias === false ? -1e4 : bias,
      ]),
    ),
  );

export const sharedSchema = z.object({
  model: z.string().optional(),
  stream: z.boolean().default(false),
  stream_options: droppingNulls(z.object({ include_usage: z.boolean().optional() })).optional(),
  max_tokens: tokenLimit.optional(),
  max_completion_tokens: tokenLimit.optional(),
  n_predict: tokenLimit.optional(),
  temperature: z.number().min(0).max(2).optional(),
  top_p: unchecked,
  top_k: z
    .unknown()
    .transform((count) => (count === -1 ? 0 : count))
    .optional(),
  min_p: unchecked,
  seed: z
    .number()
    .transform((seed) => (seed === -1 ? undefined : Math.trunc(seed) % 2 ** 32))
    .optional(),
  stop: z
    .unknown()
    .transform((stop) => [stop].flat().filter((each) => each !== '' && each !== null))
    .optional(),
  frequency_penalty: penalty,
  presence_penalty: penalty,
  repeat_penalty: unchecked,
  repetition_penalty: unchecked,
  logit_bias: biasSchema.optional(),
  ignore_eos: unchecked,
  steering: z
    .union(
      [
        z.boolean(),
        droppingNulls(
          z.looseObject({
            vector: z.string().optional(),
            reference: z.union([z.string(), messagesSchema], 'a string or a list of messages').optional(),
            report: z.boolean().optional(),
            trace: z.boolean().optional(),
          }),
        ),
      ],
      'false or an object',
    )
    .default(true),
});

export const formatType = z.enum(['text', 'json_object', 'json_schema']);
/** What each format allows where it comes with no schema. */
export const ANY_JSON = { text: undefined, json_object: { type: 'object' }, json_schema: {} };
/** The fields around a schema. Any other would be a schema that is in the wrong place, and would go unenforced. */
export const namedSchema = { name: unchecked, description: unchecked, strict: unchecked, schema: unchecked };

export const effortSchema = z.string().optional();

/** Of the routes that use the chat template. */
export const chatSchema = sharedSchema.extend({
  parallel_tool_calls: unchecked,
  top_logprobs: logprobCount.optional(),
  reasoning_effort: effortSchema,
  reasoning_budget_tokens: unsetAtMinusOne,
  thinking_budget_tokens: unsetAtMinusOne,
  chat_template_kwargs: z.looseObject({}).default({}),
});

/** The library's options, each with the field that it came from. */
export class OptionsBuilder {
  readonly names = new Map<string, string>();
  private readonly options: Record<string, unknown> = {};

  /** Of the fields that stand for one option, the first that was given counts. */
  set(option: keyof GenerateOptions, candidates: Record<string, unknown>): this {
    const all = Object.entries(candidates);
    const [field, value] = all.find(([, each]) => each !== undefined) ?? all[0];
    if (this.options[option] !== undefined) return this;
    this.names.set(option, field);
    if (value !== undefined) this.options[option] = value;
    return this;
  }

  check(): GenerateSettings {
    try {
      return check(generateSchema, this.options, 'options');
    } catch (error) {
      throw ApiError.from(error, this.names);
    }
  }
}

/** What every route asks of the model. */
export interface ReplySettings {
  options: GenerateSettings;
  names: FieldNames;
  /** Whether each choice gives its trace, and whether it says what steering did. */
  trace: boolean;
  report: boolean;
}

/** Adds the shared fields to a route's own, and checks them all. `prompt` is the field that holds the prompt. */
export function settingsOf(
  body: z.output<typeof sharedSchema>,
  builder: OptionsBuilder,
  prompt: string,
  vectors: Vectors,
): ReplySettings {
  const {
    trace = false,
    report = trace,
    vector: name,
    ...steering
  } = typeof body.steering === 'boolean' ? {} : body.steering;
  if (name !== undefined && !vectors.has(name))
    refuse(
      'steering.vector',
      `is wrong: there is no vector named ${show(name)}. The server has: ${[...vectors.keys()].join(', ') || 'none'}`,
    );
  const { n_predict, max_completion_tokens, max_tokens, repeat_penalty, repetition_penalty } = body;
  const options = builder
    .set('maxTokens', { n_predict, max_completion_tokens, max_tokens })
    .set('temperature', { temperature: body.temperature })
    .set('topK', { top_k: body.top_k })
    .set('topP', { top_p: body.top_p })
    .set('minP', { min_p: body.min_p })
    .set('seed', { seed: body.seed })
    .set('stop', { stop: body.stop })
    .set('repeatPenalty', { repeat_penalty, repetition_penalty })
    .set('frequencyPenalty', { frequency_penalty: body.frequency_penalty })
    .set('presencePenalty', { presence_penalty: body.presence_penalty })
    .set('logitBias', { logit_bias: body.logit_bias })
    .set('ignoreEos', { ignore_eos: body.ignore_eos })
    .set('trace', { 'steering.trace': trace })
    .set('steering', {
      steering: body.steering !== false && {
        ...steering,
        vector: name === undefined ? undefined : vectors.get(name),
      },
    })
    .check();
  return {
    options,
    names: new Map(builder.names).set('prompt', prompt).set('layer', 'steering.layer'),
    trace,
    report,
  };
}

export const functionSchema = droppingNulls(z.looseObject({ name: z.string() }));

/** A mode, with the names of the only tools that may be called, if it limits them. */
export interface ToolChoice {
  mode: 'auto' | 'required' | 'none';
  only?: string[];
  single?: true;
}

/** `named` reads a reference to a function, which each API writes in its own way. */
export const toolChoiceSchema = (named: z.ZodType<string>) => {
  const allowed = z.object({ mode: z.enum(['auto', 'required']), tools: z.array(named) });
  return z
    .union(
      [
        z.enum(['auto', 'required', 'none']).transform((mode): ToolChoice => ({ mode })),
        named.transform((name): ToolChoice => ({ mode: 'required', only: [name], single: true })),
        z
          .union([allowed, z.object({ allowed_tools: allowed }).transform((each) => each.allowed_tools)])
          .transform(({ mode, tools }): ToolChoice => ({ mode, only: tools })),
      ],
      'auto, required, none or a function',
    )
    .optional();
};

interface ChatParts {
  tools: z.output<typeof functionSchema>[] | undefined;
  choice: ToolChoice | undefined;
  /** By the field that may hold it. */
  schema: Record<string, unknown>;
  effort?: string;
}

/** The options that the two routes with a chat template share. */
export function chatOptions(body: z.output<typeof chatSchema>, { tools, choice, schema, effort }: ChatParts) {
  const missing = choice?.only?.find((name) => !tools?.some((tool) => tool.name === name));
  if (missing !== undefined) refuse('tool_choice', `names ${show(missing)}, which is not among the tools`);
  const { enable_thinking, ...variables } = withoutNulls(body.chat_template_kwargs) as Record<
    string,
    unknown
  >;
  const [field, level] = effort
    ? ['reasoning.effort', effort]
    : ['reasoning_effort', body.reasoning_effort || undefined];
  const { reasoning_budget_tokens, thinking_budget_tokens } = body;
  return new OptionsBuilder()
    .set('tools', { tools: tools?.filter(({ name }) => choice?.only?.includes(name) ?? true) })
    .set('toolChoice', { tool_choice: choice?.mode })
    .set('parallelToolCalls', { parallel_tool_calls: choice?.single ? false : body.parallel_tool_calls })
    .set('schema', schema)
    .set('thinking', { 'chat_template_kwargs.enable_thinking': level === 'none' ? false : enable_thinking })
    .set('reasoningEffort', { [field]: level === 'none' ? undefined : level })
    .set('thinkingBudget', { reasoning_budget_tokens, thinking_budget_tokens })
    .set('templateVariables', { chat_template_kwargs: variables });
}

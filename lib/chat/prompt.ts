import type { Engine } from '../engine/engine.js';
import { InputError } from '../io/check.js';
import type { NativeChat } from '../native/chat.js';
import { addon } from '../native/load.js';
import { fitRoles, withInstruction } from './roles.js';
import {
  asFunction,
  type Message,
  release,
  renderOnly,
  startChat,
  type TemplateInput,
  templateJson,
  type TemplateOptions,
  type Tool,
} from './template.js';
import { type Demands, demandsOf } from './demands.js';

export type { Message, Tool };

/** No text that people write averages more, so anything longer is refused without being tokenised. */
const MAX_CHARACTERS_PER_TOKEN = 64;

/** One message from the user, or a whole conversation. */
export type Prompt = string | readonly Message[];

export interface PromptOptions extends TemplateOptions {
  /** Feeds a string to the model as it is, without the chat template. */
  raw?: boolean;
  /** How much a reasoning model thinks. Where the template has no such setting, this sets the default `thinkingBudget`. */
  reasoningEffort?: 'minimal' | 'low' | 'medium' | 'high' | 'xhigh' | 'max';
  /** Whether a last message from the assistant is continued, instead of followed by a new one. Default: true. */
  continueLast?: boolean;
  /** Further variables for the chat template. */
  templateVariables?: Readonly<Record<string, unknown>>;
}

export interface RenderedPrompt {
  tokens: number[];
  /** These three are absent for a raw prompt. The chat parses the reply, and must be released. */
  chat?: NativeChat;
  input?: TemplateInput;
  demands?: Demands;
}

const NEED_TEMPLATE = [
  'schema',
  'tools',
  'toolChoice',
  'reasoningEffort',
  'thinkingBudget',
  'templateVariables',
] as const;

export const messagesOf = (prompt: Prompt): readonly Message[] =>
  typeof prompt === 'string' ? [{ role: 'user', content: prompt }] : prompt;

export class TooLongError extends InputError {
  constructor(size: string, contextSize: number) {
    super(
      `The prompt has ${size}, which leaves no room in a context of ${contextSize} tokens. Shorten it or raise the context size.`,
      { field: 'prompt' },
    );
  }
}

export function checkCharacters(engine: Engine, count: number): void {
  const { contextSize } = engine.options;
  if (count > MAX_CHARACTERS_PER_TOKEN * contextSize)
    throw new TooLongError(`${count} characters`, contextSize);
}

async function rawTokens(engine: Engine, prompt: Prompt, options: PromptOptions): Promise<number[]> {
  if (typeof prompt !== 'string')
    throw new InputError('A raw prompt must be a string, not a list of messages.', { field: 'prompt' });
  const field = NEED_TEMPLATE.find((name) => (options as Record<string, unknown>)[name] !== undefined);
  if (field)
    throw new InputError((name) => `A raw prompt skips the chat template, which ${name} would need.`, {
      field,
    });
  checkCharacters(engine, prompt.length);
  return addon().tokenize(engine.model.handle, prompt, true);
}

/** A message that ends in a tool call is finished, and so is never continued. */
function continuation(messages: readonly Message[], { continueLast = true }: PromptOptions) {
  const { role, content, reasoning, toolCalls } = messages[messages.length - 1];
  if (!continueLast || role !== 'assistant' || toolCalls?.length) return { messages, continues: false };
  const begun = Boolean(content || reasoning);
  return { messages: begun ? messages : messages.slice(0, -1), continues: begun };
}

/** Held to either a call or JSON, a model that knows only of the tools goes on calling them. */
const answerInstruction = ({ mayCall, mustCall }: Demands, { schema }: PromptOptions) =>
  schema && mayCall && !mustCall
    ? `Once you need no more tools, answer with JSON that follows this schema: ${JSON.stringify(schema)}`
    : '';

async function renderChat(engine: Engine, given: readonly Message[], options: PromptOptions) {
  const { tools = [], thinking, reasoningEffort, toolChoice, parallelToolCalls } = options;
  checkCharacters(
    engine,
    given.reduce((sum, { content }) => sum + content.length, 0),
  );
  const variables = {
    ...options.templateVariables,
    ...(reasoningEffort && { reasoning_effort: reasoningEffort }),
    // The grammar comes from simplified schemas, but the model reads the caller's own.
    ...(tools.length > 0 && { tools: tools.map(asFunction) }),
  };
  const { messages, continues } = continuation(given, options);
  checkCharacters(engine, templateJson({ messages, variables, schema: options.schema }).length);

  const demands = await demandsOf(options);
  const input: TemplateInput = {
    continues,
    thinking,
    toolChoice,
    parallelToolCalls,
    messages: await fitRoles(
      engine,
      withInstruction(messages, answerInstruction(demands, options)),
      tools.length > 0,
    ),
    variables,
    tools: tools.map((tool, i) => ({ ...tool, parameters: demands.parameters[i].simple })),
    // llama.cpp's parser takes either a schema or calls. The one for calls reads JSON as it does any text.
    schema: demands.mayCall ? undefined : demands.answer?.simple,
  };
  const chat = await startChat(engine, templateJson(input));
  // A few templates write the schema into the prompt.
  const showsSchema = input.schema && chat.text.includes('"$defs"');
  const { tokens } = showsSchema
    ? await renderOnly(engine, { ...input, schema: options.schema }).catch(() => chat)
    : chat;
  return { tokens, chat, input, demands };
}

/**
 * The one way from text to tokens, so that generation, scoring and extraction all see the same. Given `room`, the
 * prompt must leave that many tokens of the context. The caller must release the chat.
 */
export async function openPrompt(
  engine: Engine,
  prompt: Prompt,
  options: PromptOptions,
  room?: number,
): Promise<RenderedPrompt> {
  const rendered: RenderedPrompt = options.raw
    ? { tokens: await rawTokens(engine, prompt, options) }
    : await renderChat(engine, messagesOf(prompt), options);
  const { length } = rendered.tokens;
  const { contextSize } = engine.options;
  if (room === undefined || (length > 0 && length + room <= contextSize)) return rendered;
  release(rendered.chat);
  throw length === 0
    ? new InputError('The prompt is empty. Give some text.', { field: 'prompt' })
    : new TooLongError(`${length} tokens`, contextSize);
}

/** The same for a caller that will write no reply, with nothing left to release. */
export async function promptTokens(...prompt: Parameters<typeof openPrompt>): Promise<number[]> {
  const { tokens, chat } = await openPrompt(...prompt);
  release(chat);
  return tokens;
}

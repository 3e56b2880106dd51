import { InputError, messageOf } from '../io/check.js';
import type { NativeChat, ToolCall } from '../native/chat.js';
import { addon } from '../native/load.js';
import type { Engine } from '../engine/engine.js';

/** No text that people write averages more, so anything longer is refused without being tokenised. */
const MAX_CHARACTERS_PER_TOKEN = 64;

export interface Message {
  role: 'system' | 'user' | 'assistant' | 'tool';
  content: string;
  /** What the assistant thought, for templates that keep it. */
  reasoning?: string;
  /** What the assistant called. */
  toolCalls?: readonly ToolCall[];
  /** The call that a tool's message answers. */
  toolCallId?: string;
}

export interface Tool {
  name: string;
  description?: string;
  /** A JSON schema. */
  parameters?: object;
}

/** One message from the user, or a whole conversation. */
export type Prompt = string | readonly Message[];

export interface PromptOptions {
  /** Feeds a string to the model as it is, without the chat template. */
  raw?: boolean;
  /** Whether a reasoning model thinks before it answers. Default: true. */
  thinking?: boolean;
  /** A JSON schema that the reply must follow. */
  schema?: object;
  /** What the model may call, if its template has tool calls. */
  tools?: readonly Tool[];
  /** Default: `auto`. */
  toolChoice?: 'auto' | 'required' | 'none';
  /** Whether one reply may hold several calls. Default: true. */
  parallelToolCalls?: boolean;
}

export interface RenderedPrompt {
  tokens: number[];
  chat?: NativeChat;
}

export const messagesOf = (prompt: Prompt): readonly Message[] =>
  typeof prompt === 'string' ? [{ role: 'user', content: prompt }] : prompt;

export class TooLongError extends InputError {
  constructor(size: string, contextSize: number) {
    super(
      `The prompt has ${size}, which leaves no room in a context of ${contextSize} tokens. Shorten it or raise the context size.`,
    );
  }
}

export function checkCharacters(engine: Engine, count: number): void {
  const { contextSize } = engine.options;
  if (count > MAX_CHARACTERS_PER_TOKEN * contextSize)
    throw new TooLongError(`${count} characters`, contextSize);
}

function chatRequest(messages: readonly Message[], options: PromptOptions): string {
  const { thinking = true, schema, tools = [], toolChoice = 'auto', parallelToolCalls = true } = options;
  if (toolChoice === 'required' && tools.length === 0)
    throw new InputError('A tool call is required, but there are no tools. Give some.');
  const asFunction = ({ id, ...rest }: Tool & { id?: string }) => ({ type: 'function', id, function: rest });
  const request = {
    messages: messages.map(({ role, content, reasoning, toolCalls, toolCallId }) => ({
      role,
      content,
      reasoning_content: reasoning,
      tool_calls: toolCalls?.length ? toolCalls.map(asFunction) : undefined,
      tool_call_id: toolCallId,
    })),
    tools: tools.map(asFunction),
    // llama.cpp takes an empty schema for none, where it means any JSON.
    schema: schema ? JSON.stringify({ description: '', ...schema }) : '',
    toolChoice,
    parallelToolCalls,
    thinking,
  };
  // The trip through UTF-8 replaces half a surrogate pair, which JSON would escape and llama.cpp reject.
  return JSON.stringify(request, (_, value: unknown) =>
    typeof value === 'string' ? Buffer.from(value).toString() : value,
  );
}

/** The one way from text to tokens, so that generation, scoring and extraction all see the same. */
export async function tokenizePrompt(
  engine: Engine,
  prompt: Prompt,
  options: PromptOptions,
): Promise<RenderedPrompt> {
  if (options.raw) {
    if (typeof prompt !== 'string')
      throw new InputError('A raw prompt must be a string, not a list of messages.');
    if (options.schema ?? options.tools)
      throw new InputError('A schema and tools need the chat template, which a raw prompt skips.');
    checkCharacters(engine, prompt.length);
    return { tokens: await addon().tokenize(engine.model.handle, prompt, true) };
  }
  const messages = messagesOf(prompt);
  checkCharacters(
    engine,
    messages.reduce((sum, { content }) => sum + content.length, 0),
  );
  const request = chatRequest(messages, options);
  checkCharacters(engine, request.length);
  const chat = await addon()
    .startChat(engine.model.handle, request)
    .catch((error: unknown) => {
      throw new InputError(
        `The model's chat template refused this request: ${messageOf(error).trim().split('\n').at(-1)}`,
      );
    });
  return { tokens: chat.tokens, chat };
}

/** Tokenises a prompt, and checks that it leaves room for `room` more tokens. */
export async function render(
  engine: Engine,
  prompt: Prompt,
  options: PromptOptions,
  room = 1,
): Promise<RenderedPrompt> {
  const rendered = await tokenizePrompt(engine, prompt, options);
  const { length } = rendered.tokens;
  if (length === 0) throw new InputError('The prompt is empty. Give some text.');
  if (length + room > engine.options.contextSize)
    throw new TooLongError(`${length} tokens`, engine.options.contextSize);
  return rendered;
}

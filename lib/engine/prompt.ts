import { InputError, messageOf } from '../io/check.js';
import type { NativeChat } from '../native/addon.js';
import { addon } from '../native/load.js';
import type { Engine } from './engine.js';

/** No text that people write averages more, so anything longer is refused without being tokenised. */
const MAX_CHARACTERS_PER_TOKEN = 64;

export interface Message {
  role: 'system' | 'user' | 'assistant';
  content: string;
}

/** One message from the user, or a whole conversation. */
export type Prompt = string | readonly Message[];

export interface PromptOptions {
  /** Feeds a string to the model as it is, without the chat template. */
  raw?: boolean;
  /** Whether a reasoning model thinks before it answers. Default: true. */
  thinking?: boolean;
}

export interface RenderedPrompt {
  tokens: number[];
  chat?: NativeChat;
}

export const messagesOf = (prompt: Prompt): readonly Message[] =>
  typeof prompt === 'string' ? [{ role: 'user', content: prompt }] : prompt;

export class TooLongError extends InputError {
  constructor(size: string, contextSize: number) {
    super(`The prompt has ${size}, which leaves no room in a context of ${contextSize} tokens. Shorten it or raise the context size.`);
  }
}

export function checkCharacters(engine: Engine, count: number): void {
  const { contextSize } = engine.options;
  if (count > MAX_CHARACTERS_PER_TOKEN * contextSize) throw new TooLongError(`${count} characters`, contextSize);
}

/** The one way from text to tokens, so that generation, scoring and extraction all see the same. */
export async function tokenizePrompt(engine: Engine, prompt: Prompt, options: PromptOptions): Promise<RenderedPrompt> {
  const messages = messagesOf(prompt);
  checkCharacters(engine, messages.reduce((count, { content }) => count + content.length + 1, 0));
  if (options.raw) {
    if (typeof prompt !== 'string') throw new InputError('A raw prompt must be a string, not a list of messages.');
    return { tokens: await addon().tokenize(engine.model.handle, prompt, true) };
  }
  // The trip through UTF-8 replaces half a surrogate pair, which JSON would escape and llama.cpp reject.
  const request = JSON.stringify({ messages, thinking: options.thinking ?? true }, (_, value: unknown) =>
    typeof value === 'string' ? Buffer.from(value).toString() : value,
  );
  const chat = await addon()
    .startChat(engine.model.handle, request)
    .catch((error: unknown) => {
      throw new InputError(`The model's chat template refused these messages: ${messageOf(error).trim().split('\n').at(-1)}`);
    });
  return { tokens: chat.tokens, chat };
}

/** Tokenises a prompt, and checks that it leaves room for `room` more tokens. */
export async function render(engine: Engine, prompt: Prompt, options: PromptOptions, room = 1): Promise<RenderedPrompt> {
  const rendered = await tokenizePrompt(engine, prompt, options);
  const { length } = rendered.tokens;
  if (length === 0) throw new InputError('The prompt is empty. Give some text.');
  if (length + room > engine.options.contextSize) throw new TooLongError(`${length} tokens`, engine.options.contextSize);
  return rendered;
}

// One rendering of the model's chat template, by llama.cpp.
import type { Engine } from '../engine/engine.js';
import { InputError, isJsonObject, messageOf } from '../io/check.js';
import type { NativeChat, ToolCall } from '../native/chat.js';
import { addon } from '../native/load.js';

export interface Message {
  role: 'system' | 'user' | 'assistant' | 'tool';
  content: string;
  /** What the assistant thought, for templates that keep it. */
  reasoning?: string;
  /** What the assistant called. */
  toolCalls?: readonly ToolCall[];
  /** The call that a tool's message answers. */
  toolCallId?: string;
  /** Who speaks, or which tool answers, for templates that say so. */
  name?: string;
}

export interface Tool {
  name: string;
  description?: string;
  /** A JSON schema. */
  parameters?: object;
  /** Whether a call that breaks `parameters` is an error, instead of being returned. Default: false. */
  strict?: boolean;
}

/** The options that go to llama.cpp under their own names. */
export interface TemplateOptions {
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

/** What llama.cpp is asked for. Its schemas are the simplified ones. */
export interface TemplateInput extends TemplateOptions {
  messages: readonly Message[];
  /** Whether the reply goes on from the last message. */
  continues?: boolean;
  variables?: Readonly<Record<string, unknown>>;
}

export const asFunction = ({ name, description = '', parameters = {} }: Tool) => ({
  type: 'function',
  function: { name, description, parameters },
});

/** Templates need an object, which a call that was cut short does not have. */
function argumentsOf({ arguments: text }: ToolCall): string {
  try {
    const value: unknown = JSON.parse(text.trim() || '{}');
    // Written anew, an escaped control token is spelt out, and so can be disarmed.
    const needsRewriting = text.includes('\\u') || text.trim() === '';
    if (isJsonObject(value)) return needsRewriting ? JSON.stringify(value) : text;
  } catch {
    // It is kept as text.
  }
  return JSON.stringify({ unfinished_arguments: text });
}

export function templateJson(input: TemplateInput): string {
  const {
    thinking = true,
    toolChoice = 'auto',
    parallelToolCalls = true,
    continues = false,
    variables = {},
  } = input;
  const request = {
    messages: input.messages.map(({ role, content, reasoning, toolCalls, toolCallId, name }) => ({
      role,
      content,
      name,
      reasoning_content: reasoning,
      tool_call_id: toolCallId,
      tool_calls: toolCalls?.length
        ? toolCalls.map((call) => ({
            type: 'function',
            id: call.id,
            function: { name: call.name, arguments: argumentsOf(call) },
          }))
        : undefined,
    })),
    tools: input.tools?.map(asFunction) ?? [],
    schema: input.schema ? JSON.stringify(input.schema) : '',
    ...{ toolChoice, parallelToolCalls, thinking, continues, variables },
  };
  // The trip through UTF-8 replaces half a surrogate pair, which JSON would escape and llama.cpp reject.
  return JSON.stringify(request, (_, value: unknown) =>
    typeof value === 'string' ? Buffer.from(value).toString() : value,
  );
}

/** A Jinja error spans lines: where it arose, the template's text there, a caret, and what went wrong. */
const causeOf = (error: unknown): string =>
  messageOf(error)
    .split('\n')
    .filter((line) => /\w/.test(line) && !line.startsWith('...'))
    .join(' ')
    .trimEnd()
    .replace(/^.*Jinja Exception: |\.$/g, '');

/** Whoever gets the chat must `release` it. */
export async function startChat(engine: Engine, json: string): Promise<NativeChat> {
  const { handle } = engine.model;
  const starting = addon().startChat(handle, json);
  try {
    return await starting;
  } catch (error) {
    const greeting = templateJson({ messages: [{ role: 'user', content: 'Hello' }] });
    const works = await addon()
      .startChat(handle, greeting)
      .then(release)
      .then(
        () => true,
        () => false,
      );
    throw new InputError(
      works
        ? `The model's chat template refused this request: ${causeOf(error)}.`
        : `The model's chat template is broken: ${causeOf(error)}. A raw prompt (--raw) needs no template.`,
    );
  }
}

/** V8 can't see what a chat holds, so it would be in no hurry to collect one. */
export function release(chat: NativeChat | undefined): void {
  if (chat)
    addon()
      .release(chat.handle)
      .catch(() => undefined);
}

/** What a rendering says, for a caller that will write no reply from it. */
export async function renderOnly(engine: Engine, input: TemplateInput): Promise<Omit<NativeChat, 'handle'>> {
  const chat = await startChat(engine, templateJson(input));
  release(chat);
  return chat;
}

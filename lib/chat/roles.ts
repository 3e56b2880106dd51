// Fits a conversation to what the model's template can write. Some templates refuse two turns of one role in a row,
// a second system message or a tool's result, and some drop them without a word.
import type { Engine } from '../engine/engine.js';
import { InputError } from '../io/check.js';
import { type Message, renderOnly } from './template.js';

type Role = Message['role'];

interface Irregularity {
  occursAt: (messages: readonly Message[], index: number) => boolean;
  /** The roles of a short conversation that has it. */
  example: readonly (Role | 'call')[];
  /** How many of those, from the first, must be written out. Default: all. */
  watched?: number;
  mend: (messages: readonly Message[]) => readonly Message[];
}

const paragraphs = (...texts: (string | undefined)[]) => texts.filter(Boolean).join('\n\n');

/** Adds a paragraph to the system prompt, or makes one of it. */
export function withInstruction(messages: readonly Message[], instruction: string): readonly Message[] {
  if (!instruction) return messages;
  const first = messages.at(0);
  return first?.role === 'system'
    ? messages.with(0, { ...first, content: paragraphs(first.content, instruction) })
    : [{ role: 'system', content: instruction }, ...messages];
}

function mergeRuns(role: Role, messages: readonly Message[]): Message[] {
  const result: Message[] = [];
  for (const message of messages) {
    const last = result.at(-1);
    if (message.role !== role || last?.role !== role) result.push(message);
    else
      result[result.length - 1] = {
        role,
        content: paragraphs(last.content, message.content),
        reasoning: paragraphs(last.reasoning, message.reasoning) || undefined,
        toolCalls: [...(last.toolCalls ?? []), ...(message.toolCalls ?? [])],
      };
  }
  return result;
}

const runOf = (role: Role, example: readonly Role[]): Irregularity => ({
  occursAt: (messages, i) => messages[i].role === role && messages[i - 1]?.role === role,
  example,
  mend: (messages) => mergeRuns(role, messages),
});

/** For a chat that began on a model with tools. */
const TOOL_TURNS: Irregularity = {
  occursAt: (messages, i) => Boolean(messages[i].toolCalls?.length),
  example: ['user', 'call', 'tool'],
  mend: (messages) =>
    messages.map(({ role, content, reasoning, toolCalls = [] }) => ({
      role: role === 'tool' ? 'user' : role,
      content: paragraphs(content, ...toolCalls.map((call) => `${call.name}(${call.arguments})`)),
      reasoning,
    })),
};

const TOOL_RESULTS: Irregularity = {
  ...TOOL_TURNS,
  occursAt: (messages, i) => messages[i].role === 'tool',
  example: ['user', 'assistant', 'tool'],
};

/** In this order, since mending one may bring about a later one. */
const TURNS: readonly Irregularity[] = [
  {
    occursAt: (messages, i) => i > 0 && messages[i].role === 'system' && messages[i - 1].role !== 'system',
    example: ['system', 'user', 'assistant', 'system', 'user'],
    mend: (messages) =>
      messages.toSorted((a, b) => Number(b.role === 'system') - Number(a.role === 'system')),
  },
  runOf('system', ['system', 'system', 'user']),
  // Some write the system prompt into the last message, and only if that is the user's.
  {
    occursAt: (messages, i) => i === 0 && messages[0].role === 'system' && messages.at(-1)?.role === 'tool',
    example: ['system', 'user', 'call', 'tool'],
    watched: 1,
    mend: ([first, ...rest]) => [{ ...first, role: 'user' }, ...rest],
  },
  runOf('user', ['user', 'user']),
  runOf('assistant', ['user', 'assistant', 'assistant', 'user']),
];

/** Whether the template writes out the example's messages. */
async function writesAll(engine: Engine, { example, watched }: Irregularity): Promise<boolean> {
  const words = example.map((_, i) => `Example${i}`);
  const id = 'call12345';
  const messages = example.map((role, i): Message => {
    if (role !== 'call') return { role, content: words[i], toolCallId: role === 'tool' ? id : undefined };
    return { role: 'assistant', content: '', toolCalls: [{ id, name: words[i], arguments: '{}' }] };
  });
  try {
    const { text } = await renderOnly(engine, { messages });
    return words.slice(0, watched).every((word) => text.includes(word));
  } catch (error) {
    if (error instanceof InputError) return false;
    throw error;
  }
}

const findings = new WeakMap<Engine, Map<Irregularity, boolean>>();

/** A template that is offered tools is known to write their turns. */
export async function fitRoles(
  engine: Engine,
  conversation: readonly Message[],
  offersTools: boolean,
): Promise<readonly Message[]> {
  const takes = findings.get(engine) ?? new Map<Irregularity, boolean>();
  findings.set(engine, takes);
  const calls = conversation.some(({ toolCalls }) => toolCalls?.length);
  let messages = conversation;
  for (const each of offersTools ? TURNS : [calls ? TOOL_TURNS : TOOL_RESULTS, ...TURNS]) {
    if (!messages.some((_, i) => each.occursAt(messages, i))) continue;
    if (!takes.has(each)) takes.set(each, await writesAll(engine, each));
    if (!takes.get(each)) messages = each.mend(messages);
  }
  return messages;
}

// The shape that chat completions and text completions share: a list of choices, whole or in chunks.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { TextChunk, TraceEntry } from '../chat/reply.js';
import type { Reply } from '../model/model.js';
import type { SteeringReport } from '../model/plan.js';
import type { ReplySettings } from './options.js';
import { type ReplyFormat, type Send, type Served, unixSeconds } from './route.js';

export const MAX_CHOICES = 8;
export const choiceCount = z.int().min(1).max(MAX_CHOICES).default(1);

/** A stretch of one choice: a token of a stream, or all of it. */
export interface Stretch<Logprob> extends Pick<TextChunk, 'text' | 'reasoning' | 'toolCalls'> {
  index: number;
  opens: boolean;
  /** Absent unless they were asked for. */
  logprobs?: Logprob[];
  /** On the stretch that ends the choice. */
  reply?: Reply;
}

export interface ChoiceShape<Logprob> {
  prefix: string;
  object: string;
  /** Is given each token of the answer in turn. */
  logprob(entry: TraceEntry, index: number): Logprob;
  fields(stretch: Stretch<Logprob>): object;
}

interface ChoiceSettings extends ReplySettings {
  choicesPerPrompt: number;
  streamsUsage: boolean | undefined;
}

/** Choices that share a prompt count it once. */
function usageOf(replies: readonly Reply[], choicesPerPrompt: number) {
  const sum = (some: readonly Reply[], key: keyof Reply['usage']) =>
    some.reduce((total, { usage }) => total + usage[key], 0);
  const firsts = replies.filter((_, index) => index % choicesPerPrompt === 0);
  const [prompt, completion] = [sum(firsts, 'promptTokens'), sum(replies, 'completionTokens')];
  return {
    prompt_tokens: prompt,
    completion_tokens: completion,
    total_tokens: prompt + completion,
    prompt_tokens_details: { cached_tokens: sum(firsts, 'cachedTokens') },
    completion_tokens_details: { reasoning_tokens: sum(replies, 'reasoningTokens') },
  };
}

export function choicesFormat<Logprob>(
  shape: ChoiceShape<Logprob>,
  asked: ChoiceSettings,
  { name, spellings }: Served,
  send: Send | undefined,
): ReplyFormat {
  const head = {
    id: `${shape.prefix}-${randomUUID()}`,
    created: unixSeconds(),
    model: name,
    object: shape.object,
  };
  const listsLogprobs = asked.options.logprobs !== undefined;
  /** For each choice, what has come and is not yet sent. */
  const unsent: { opens: boolean; steering?: SteeringReport; logprobs: Logprob[]; trace: object[] }[] = [];

  function take(index: number, chunk: Pick<Stretch<Logprob>, 'text' | 'reasoning' | 'toolCalls' | 'reply'>) {
    const { opens, steering, logprobs, trace } = unsent[index];
    unsent[index] = { opens: false, logprobs: [], trace: [] };
    const { reply } = chunk;
    return {
      index,
      finish_reason:
        reply?.toolCalls && reply.finishReason === 'stop' ? 'tool_calls' : (reply?.finishReason ?? null),
      ...(asked.report && { steering: reply?.steering ?? steering }),
      ...(asked.trace && { trace }),
      ...shape.fields({ ...chunk, index, opens, logprobs: listsLogprobs ? logprobs : undefined }),
    };
  }
  const sendChoice = (choice: object) =>
    send?.({ ...head, choices: [choice], ...(asked.streamsUsage && { usage: null }) });

  return {
    add(index, chunk) {
      unsent[index] ??= { opens: true, steering: chunk.steering, logprobs: [], trace: [] };
      if (chunk.steering) return;
      // The opening is empty, as OpenAI's is. It waits for the first token, so that a refusal has sent nothing.
      if (send && unsent[index].opens) sendChoice(take(index, { text: '', reasoning: '' }));
      if (chunk.trace && asked.trace) unsent[index].trace.push(spellings.traceEntry(chunk.trace));
      if (chunk.trace && listsLogprobs && !chunk.thinking)
        unsent[index].logprobs.push(shape.logprob(chunk.trace, index));
      if (send) sendChoice(take(index, chunk));
    },
    finish(replies) {
      const usage = usageOf(replies, asked.choicesPerPrompt);
      if (asked.streamsUsage) send?.({ ...head, choices: [], usage });
      send?.('[DONE]');
      const choices = replies.map((reply, index) =>
        take(index, {
          ...reply,
          toolCalls: reply.toolCalls?.map((call, i) => ({ ...call, index: i })),
          reply,
        }),
      );
      return { ...head, choices, usage };
    },
    fail({ body }) {
      send?.(body);
      send?.('[DONE]');
    },
  };
}

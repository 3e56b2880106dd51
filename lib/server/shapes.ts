// From the library's replies to the choices of OpenAI's two APIs.
import type { TraceEntry } from '../chat/reply.js';
import type { TokenLogprob } from '../method/mixture.js';
import type { Model, Reply } from '../model/model.js';
import type { SteeringReport } from '../model/plan.js';
import type { Order } from './requests.js';

/** A stretch of one choice: a token of a stream, or all of it. */
export interface Part {
  index: number;
  text: string;
  reasoning: string;
  trace: TraceEntry[];
  /** The entries of the answer, without those of the thinking. */
  answered: TraceEntry[];
  /** Characters of the answer's tokens before this part. */
  offset: number;
  opens: boolean;
  steering?: SteeringReport;
  /** On the part that ends the choice. */
  reply?: Reply;
}

export interface Shape {
  prefix: string;
  object: { whole: string; chunk: string };
  choice(part: Part, order: Order, model: Model): object;
}

const spelling = (model: Model, token: number) => model.tokenBytes(token).toString();

function sharedFields({ index, reply, steering, trace }: Part, order: Order, model: Model) {
  const entries = () =>
    trace.map(({ token, text, alignment, center, weights, disagreement, shortfall, plain, choices }) => ({
      token,
      text,
      alignment,
      center,
      weights,
      disagreement,
      shortfall,
      plain,
      choices: choices.map((choice) => spelling(model, choice)),
    }));
  const called = reply?.toolCalls && reply.finishReason === 'stop';
  return {
    index,
    finish_reason: called ? 'tool_calls' : (reply?.finishReason ?? null),
    ...(order.report && { steering: reply?.steering ?? steering }),
    ...(order.trace && { trace: entries() }),
  };
}

export const chatShape: Shape = {
  prefix: 'chatcmpl',
  object: { whole: 'chat.completion', chunk: 'chat.completion.chunk' },
  choice(part, order, model) {
    const { text, reasoning, answered, opens, reply } = part;
    const scored = ({ token, logprob }: TokenLogprob) => ({
      token: spelling(model, token),
      logprob,
      bytes: [...model.tokenBytes(token)],
    });
    const content = () =>
      answered.map((entry) => ({ ...scored(entry), top_logprobs: entry.topLogprobs?.map(scored) }));
    const message = {
      ...(opens && { role: 'assistant', refusal: null }),
      content: text || (reply?.toolCalls ? null : ''),
      reasoning_content: reasoning || undefined,
      tool_calls: reply?.toolCalls?.map(({ id, ...call }, index) => ({
        ...(order.stream && { index }),
        id,
        type: 'function',
        function: call,
      })),
    };
    return {
      ...sharedFields(part, order, model),
      [order.stream ? 'delta' : 'message']: message,
      logprobs: order.options.logprobs === undefined ? null : { content: content(), refusal: null },
    };
  },
};

export const completionShape: Shape = {
  prefix: 'cmpl',
  object: { whole: 'text_completion', chunk: 'text_completion' },
  choice(part, order, model) {
    const { text, answered, opens, index } = part;
    const prompt = order.prompts[index] as string;
    let offset = prompt.length + part.offset;
    const logprobs = () => ({
      tokens: answered.map((entry) => entry.text),
      token_logprobs: answered.map(({ logprob }) => logprob),
      top_logprobs: answered.map((entry) =>
        Object.fromEntries(
          [...(entry.topLogprobs ?? []), entry].map(({ token, logprob }) => [
            spelling(model, token),
            logprob,
          ]),
        ),
      ),
      text_offset: answered.map((entry) => (offset += entry.text.length) - entry.text.length),
    });
    return {
      ...sharedFields(part, order, model),
      text: (opens && order.echo ? prompt : '') + text,
      logprobs: order.options.logprobs === undefined ? null : logprobs(),
    };
  },
};

/** Choices that share a prompt count it once. */
export function usageOf(replies: readonly Reply[], { n }: Order) {
  const sum = (some: readonly Reply[], key: keyof Reply['usage']) =>
    some.reduce((total, { usage }) => total + usage[key], 0);
  const firsts = replies.filter((_, index) => index % n === 0);
  const [prompt, completion] = [sum(firsts, 'promptTokens'), sum(replies, 'completionTokens')];
  return {
    prompt_tokens: prompt,
    completion_tokens: completion,
    total_tokens: prompt + completion,
    prompt_tokens_details: { cached_tokens: sum(firsts, 'cachedTokens') },
  };
}

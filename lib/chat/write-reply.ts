// From a prompt's tokens to a reply: its text, its trace and what it cost.
import type { Engine } from '../engine/engine.js';
import { generate, type GenerationRequest, type Listener } from '../engine/generate.js';
import type { Prediction } from '../engine/predictor.js';
import { handover } from '../method/handover.js';
import { likeliest, logProbability } from '../method/mixture.js';
import { addon } from '../native/load.js';
import { ReplyText } from './reply-text.js';
import type { Generation, TextChunk, TraceEntry } from './reply.js';

export interface ReplyRequest extends GenerationRequest {
  /** Those that a trace has a weight for, whether or not the experts run. */
  alphas: readonly number[];
  /** Whether the whole prompt takes over from the experts once the reply has taken its side. */
  handsOver: boolean;
  /** When work on the prompt began, by `performance.now()`. */
  beganAt: number;
  stop: readonly string[];
  until?: (text: string) => boolean;
  /** How many of the likeliest tokens each trace entry lists. */
  logprobs?: number;
  onChunk?: (chunk: TextChunk) => void;
}

export interface Written {
  reply: Generation;
  /** How many of the reply's tokens the experts wrote. */
  steeredTokens: number;
  /** The furthest that their mixture stayed from the reference's distribution. */
  shortfall: number;
}

function traceEntry(prediction: Prediction, token: number, text: string, request: ReplyRequest): TraceEntry {
  const { alignment, center, disagreement, shortfall, plain, probabilities, experts } = prediction;
  const { alphas, logprobs } = request;
  return {
    token,
    text,
    alignment,
    center,
    weights: plain ? alphas.map((alpha) => Number(alpha === 0)) : prediction.weights,
    ...(disagreement !== undefined && { disagreement, shortfall }),
    ...(plain && { plain }),
    logprob: logProbability(probabilities, token),
    // With no other expert in the trace, the plain model's own pick is all that there is to give.
    choices: (plain && alphas.join() === '0' ? [probabilities] : experts).map(
      (each) => likeliest(each, 1)[0].token,
    ),
    ...(logprobs !== undefined && { topLogprobs: likeliest(probabilities, logprobs) }),
  };
}

export async function writeReply(engine: Engine, request: ReplyRequest): Promise<Written> {
  const { prompt, onChunk } = request;
  const text = new ReplyText(prompt.chat, request.stop);
  const hasTakenSide = handover();
  const trace: TraceEntry[] = [];
  let [steeredTokens, shortfall, stopped] = [0, 0, false];

  const listen: Listener = (token, bytes, prediction) => {
    const { piece, ...chunk } = text.push(token, bytes);
    if (request.trace) trace.push(traceEntry(prediction, token, piece, request));
    const thinking = prompt.chat?.reasons && text.whole.text.trim() === '';
    onChunk?.({ ...chunk, ...(request.trace && { trace: trace.at(-1) }), ...(thinking && { thinking }) });
    steeredTokens += Number(!prediction.plain);
    shortfall = Math.max(shortfall, prediction.shortfall ?? 0);
    stopped = (request.until?.(text.whole.text) ?? false) || text.stopped;
    if (stopped) return 'stop';
    // A model that thinks first takes its side in the answer, however long it thinks.
    const mayHandOver = request.handsOver && !prediction.plain && !thinking;
    return mayHandOver && hasTakenSide(chunk.text, prediction.disagreement ?? 0) ? 'hand over' : 'go on';
  };

  try {
    const { tokens, ended, cachedTokens, promptDoneAt } = await generate(engine, request, listen);
    const rest = text.finish();
    if (rest.text || rest.reasoning) onChunk?.(rest);
    const toolCalls = text.toolCalls();
    const decodeMs = performance.now() - promptDoneAt;
    const reply: Generation = {
      ...text.whole,
      ...(toolCalls.length > 0 && { toolCalls }),
      tokens,
      finishReason: ended || stopped || text.stopped ? 'stop' : 'length',
      usage: { promptTokens: prompt.tokens.length, cachedTokens, completionTokens: tokens.length },
      timings: {
        promptMs: promptDoneAt - request.beganAt,
        decodeMs,
        tokensPerSecond: (1000 * (tokens.length + Number(ended))) / decodeMs,
      },
      ...(request.trace && { trace }),
    };
    return { reply, steeredTokens, shortfall };
  } finally {
    // V8 can't see what it holds, so it would be in no hurry to collect it.
    if (prompt.chat)
      void addon()
        .release(prompt.chat.handle)
        .catch(() => undefined);
  }
}

import { likeliest, logProbability } from '../method/mixture.js';
import type { SamplerOptions } from '../native/addon.js';
import { addon } from '../native/load.js';
import type { Engine } from './engine.js';
import { type Prediction, predictorFor, sequencesFor, type Steering } from './experts.js';
import type { RenderedPrompt } from './prompt.js';
import { ReplyText } from './reply-text.js';
import type { Generation, TextChunk, TraceEntry } from './reply.js';
import type { Job } from './scheduler.js';
import type { Sequence } from './sequences.js';

export interface GenerationRequest extends SamplerOptions {
  prompt: RenderedPrompt;
  steering: Steering | undefined;
  maxTokens: number;
  stop: readonly string[];
  until?: (text: string) => boolean;
  trace: boolean;
  /** How many of the likeliest tokens each trace entry lists. */
  logprobs?: number;
  signal?: AbortSignal;
  onChunk?: (chunk: TextChunk) => void;
}

function traceEntry(prediction: Prediction, token: number, text: string, logprobs?: number): TraceEntry {
  const { alignment, center, weights, probabilities, experts } = prediction;
  const choices = experts.map((expert) => likeliest(expert, 1)[0].token);
  const entry = { token, text, alignment, center, weights, logprob: logProbability(probabilities, token), choices };
  return logprobs === undefined ? entry : { ...entry, topLogprobs: likeliest(probabilities, logprobs) };
}

export async function generate(engine: Engine, request: GenerationRequest): Promise<Generation> {
  const { prompt, steering, onChunk } = request;
  const maxTokens = Math.min(request.maxTokens, engine.options.contextSize - prompt.tokens.length);
  const sampler = await addon().createSampler(engine.model.handle, request, prompt.chat?.handle);

  async function* job(sequences: Sequence[]): Job<Generation> {
    const began = performance.now();
    const predictor = predictorFor(engine, sequences, steering, request.trace);
    const cachedTokens = yield* predictor.start(prompt.tokens);
    const prefilled = performance.now();

    const reply = new ReplyText(prompt.chat, request.stop);
    const tokens: number[] = [];
    const trace: TraceEntry[] = [];
    let [ended, enough] = [false, false];
    while (tokens.length < maxTokens && !reply.stopped && !enough) {
      const prediction = yield* predictor.step(tokens.at(-1) ?? prompt.tokens[prompt.tokens.length - 1]);
      const mixture = steering && prediction.probabilities;
      const { token, bytes, end } = await addon().sample(engine.context, sampler, prediction.row, mixture, prediction.logSum);
      if ((ended = end)) break;
      tokens.push(token);
      const { piece, ...chunk } = reply.push(token, bytes);
      if (request.trace) trace.push(traceEntry(prediction, token, piece, request.logprobs));
      onChunk?.(request.trace ? { ...chunk, trace: trace.at(-1) } : chunk);
      enough = request.until?.(reply.whole.text) ?? false;
    }
    const rest = reply.finish();
    if (rest.text || rest.reasoning) onChunk?.(rest);

    const decodeMs = performance.now() - prefilled;
    return {
      ...reply.whole,
      tokens,
      finishReason: ended || enough || reply.stopped ? 'stop' : 'length',
      usage: { promptTokens: prompt.tokens.length, cachedTokens, completionTokens: tokens.length },
      timings: { promptMs: prefilled - began, decodeMs, tokensPerSecond: (1000 * (tokens.length + Number(ended))) / decodeMs },
      ...(request.trace && { trace }),
    };
  }

  try {
    return await engine.scheduler.run(sequencesFor(steering), job, request.signal);
  } finally {
    // V8 can't see what these hold, so it would be in no hurry to collect them.
    void Promise.allSettled([sampler, prompt.chat?.handle].map(async (handle) => handle && addon().release(handle)));
  }
}

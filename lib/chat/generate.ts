import { InputError, messageOf } from '../io/check.js';
import { likeliest, logProbability, mix } from '../method/mixture.js';
import type { Handle, SamplerOptions } from '../native/addon.js';
import { addon } from '../native/load.js';
import type { Engine } from '../engine/engine.js';
import { sequencesFor } from '../engine/expert-rows.js';
import { predictorFor } from '../engine/experts.js';
import type { Prediction, Steering } from '../engine/predictor.js';
import type { RenderedPrompt } from './prompt.js';
import { ReplyText } from './reply-text.js';
import type { Generation, TextChunk, TraceEntry } from './reply.js';
import type { Job } from '../engine/scheduler.js';
import type { Sequence } from '../engine/sequences.js';
import { type Shortcut, shortcutFor } from '../engine/shortcut.js';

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
  const { alignment, center, weights, fromReference, probabilities, experts } = prediction;
  const choices = experts.map((expert) => likeliest(expert, 1)[0].token);
  const entry = {
    token,
    text,
    alignment,
    center,
    weights,
    ...(fromReference && { fromReference }),
    logprob: logProbability(probabilities, token),
    choices,
  };
  return logprobs === undefined ? entry : { ...entry, topLogprobs: likeliest(probabilities, logprobs) };
}

/** A trace shows every expert. It still draws as the shortcut does, so that asking for one changes no token. */
function shortcutOf(engine: Engine, request: GenerationRequest): Shortcut | undefined {
  const shortcut = request.prompt.chat?.constrained ? undefined : shortcutFor(request, engine.model);
  return shortcut && request.trace
    ? { ...shortcut, guess: (weights) => [...shortcut.guess(weights), ...weights.keys()] }
    : shortcut;
}

async function samplerFor({ model }: Engine, request: GenerationRequest) {
  const { chat } = request.prompt;
  if (request.ignoreEos && chat?.constrained)
    throw new InputError('A schema or a tool call must be able to end. Leave out ignoreEos.');
  try {
    return await addon().createSampler(model.handle, request, chat?.handle);
  } catch (error) {
    throw new InputError(`The sampler refused this request: ${messageOf(error)}.`);
  }
}

/** Draws the next token from a prediction. */
async function draw(
  engine: Engine,
  request: GenerationRequest,
  sampler: Handle<'sampler'>,
  prediction: Prediction,
) {
  const mixture = request.steering && prediction.probabilities;
  try {
    return await addon().sample(engine.context, sampler, prediction.row, mixture, prediction.logSum);
  } catch (error) {
    if (!request.prompt.chat?.constrained) throw error;
    throw new InputError(`Nothing can satisfy this schema (${messageOf(error)}).`);
  }
}

async function* write(
  engine: Engine,
  request: GenerationRequest,
  sampler: Handle<'sampler'>,
  sequences: Sequence[],
): Job<Generation> {
  const { prompt, steering, onChunk } = request;
  const maxTokens = Math.min(request.maxTokens, engine.options.contextSize - prompt.tokens.length);
  const shortcut = steering && shortcutOf(engine, request);
  const began = performance.now();
  const predictor = predictorFor(engine, sequences, steering, request.trace);
  const cachedTokens = yield* predictor.start(prompt.tokens);
  const prefilled = performance.now();

  const reply = new ReplyText(prompt.chat, request.stop);
  const tokens: number[] = [];
  const trace: TraceEntry[] = [];
  let [ended, enough] = [false, false];
  while (tokens.length < maxTokens && !reply.stopped && !enough) {
    const prediction = yield* predictor.step(
      tokens.at(-1) ?? prompt.tokens[prompt.tokens.length - 1],
      shortcut,
    );
    const { token, bytes, end } = await draw(engine, request, sampler, prediction);
    if ((ended = end)) break;
    tokens.push(token);
    const { piece, ...chunk } = reply.push(token, bytes);
    if (request.trace) {
      // A shortcut may have left only the drawn expert there.
      const { experts, weights, probabilities, fromReference } = prediction;
      if (shortcut && !fromReference) mix(experts, weights, probabilities);
      trace.push(traceEntry(prediction, token, piece, request.logprobs));
    }
    const thinking = prompt.chat?.reasons && reply.whole.text === '';
    onChunk?.({ ...chunk, ...(request.trace && { trace: trace.at(-1) }), ...(thinking && { thinking }) });
    enough = request.until?.(reply.whole.text) ?? false;
  }
  const rest = reply.finish();
  if (rest.text || rest.reasoning) onChunk?.(rest);

  const toolCalls = reply.toolCalls();
  const decodeMs = performance.now() - prefilled;
  return {
    ...reply.whole,
    ...(toolCalls.length > 0 && { toolCalls }),
    tokens,
    finishReason: ended || enough || reply.stopped ? 'stop' : 'length',
    usage: { promptTokens: prompt.tokens.length, cachedTokens, completionTokens: tokens.length },
    timings: {
      promptMs: prefilled - began,
      decodeMs,
      tokensPerSecond: (1000 * (tokens.length + Number(ended))) / decodeMs,
    },
    ...(request.trace && { trace }),
  };
}

export async function generate(engine: Engine, request: GenerationRequest): Promise<Generation> {
  const sampler = await samplerFor(engine, request);
  const job = (sequences: Sequence[]) => write(engine, request, sampler, sequences);
  try {
    return await engine.scheduler.run(sequencesFor(request.steering), job, request.signal);
  } finally {
    // V8 can't see what these hold, so it would be in no hurry to collect them.
    const handles = [sampler, request.prompt.chat?.handle];
    void Promise.allSettled(handles.map(async (handle) => handle && addon().release(handle)));
  }
}

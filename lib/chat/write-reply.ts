// From a prompt's tokens to a reply: its text, its trace and what it cost.
import type { Engine } from '../engine/engine.js';
import { generate, type GenerationRequest, type Listener } from '../engine/generate.js';
import type { Prediction } from '../engine/predictor.js';
import { handover } from '../method/handover.js';
import { likeliest, logProbability } from '../method/mixture.js';
import { grammarFor } from './grammar.js';
import type { PromptOptions, RenderedPrompt } from './prompt.js';
import { ReplyText } from './reply-text.js';
import type { Generation, TextChunk, TraceEntry } from './reply.js';

/** The tokens of thinking that an effort allows, where the template has no use for it. Higher ones allow any. */
const EFFORT_BUDGETS: Partial<Record<string, number>> = { minimal: 128, low: 512, medium: 2048 };

export interface ReplyRequest
  extends Omit<GenerationRequest, 'thinkingBudget'>, Pick<PromptOptions, 'thinking' | 'reasoningEffort'> {
  prompt: RenderedPrompt;
  thinkingBudget?: number;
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
  // Where steering is off, the plain model is the only expert.
  const isOnlyExpert = plain && alphas.length === 1 && alphas[0] === 0;
  return {
    token,
    text,
    alignment,
    center,
    weights: plain ? alphas.map((alpha) => Number(alpha === 0)) : prediction.weights,
    ...(disagreement !== undefined && { disagreement, shortfall }),
    ...(plain && { plain }),
    logprob: logProbability(probabilities, token),
    choices: (isOnlyExpert ? [probabilities] : experts).map((each) => likeliest(each, 1)[0].token),
    ...(logprobs !== undefined && { topLogprobs: likeliest(probabilities, logprobs) }),
  };
}

/** −1 for none. Some templates have no switch for thinking, so a budget of 0 stands in for it. */
function budgetOf({ thinking, thinkingBudget, reasoningEffort = 'max', prompt }: ReplyRequest): number {
  if (thinkingBudget !== undefined) return thinkingBudget;
  if (thinking === false) return 0;
  return prompt.chat?.readsEffort ? -1 : (EFFORT_BUDGETS[reasoningEffort] ?? -1);
}

export async function writeReply(engine: Engine, request: ReplyRequest): Promise<Written> {
  const { prompt, onChunk } = request;
  const { chat, demands } = prompt;
  const grammar = await grammarFor(engine, prompt);
  const text = new ReplyText(chat, request.stop, Boolean(grammar ?? demands?.mayCall));
  const hasTakenSide = handover();
  const trace: TraceEntry[] = [];
  let [tokenCount, reasoningTokens, steeredTokens, shortfall] = [0, 0, 0, 0];
  let stopped = false;

  const listen: Listener = (token, bytes, prediction) => {
    const { piece, ...chunk } = text.push(token, bytes);
    const entry = request.trace && traceEntry(prediction, token, piece, request);
    if (entry) trace.push(entry);
    tokenCount++;
    if (chunk.reasoning) reasoningTokens = tokenCount;
    const thinking = !text.answering && text.whole.toolCalls.length === 0;
    onChunk?.({ ...chunk, ...(entry && { trace: entry }), ...(thinking && { thinking }) });
    steeredTokens += Number(!prediction.plain);
    shortfall = Math.max(shortfall, prediction.shortfall ?? 0);
    stopped = (request.until?.(text.whole.text) ?? false) || text.stopped;
    if (stopped) return 'stop';
    // A model that thinks first takes its side in the answer, however long it thinks.
    const mayHandOver = request.handsOver && !prediction.plain && text.answering;
    return mayHandOver && hasTakenSide(chunk.text, prediction.disagreement ?? 0) ? 'hand over' : 'go on';
  };

  const { tokens, ended, cachedTokens, promptDoneAt } = await generate(
    engine,
    { ...request, grammar, thinkingBudget: budgetOf(request) },
    listen,
  );
  const rest = text.finish();
  if (rest.text || rest.reasoning || rest.toolCalls) onChunk?.(rest);
  const decodeMs = performance.now() - promptDoneAt;

  const { toolCalls, ...words } = text.whole;
  const over = ended || stopped || text.stopped;
  const breach = over ? demands?.breach((chat?.begun.text ?? '') + words.text, toolCalls) : undefined;
  // A reply that the caller's own stop cut short is no fault of the model's.
  if (breach && ended) throw breach;
  const reply: Generation = {
    ...words,
    ...(toolCalls.length > 0 && { toolCalls }),
    tokens,
    // JSON that a stop string cut short is as unfinished as JSON that ran out of tokens.
    finishReason: over && !breach ? 'stop' : 'length',
    usage: {
      promptTokens: prompt.tokens.length,
      cachedTokens,
      completionTokens: tokens.length,
      reasoningTokens,
    },
    timings: {
      promptMs: promptDoneAt - request.beganAt,
      decodeMs,
      tokensPerSecond: (1000 * (tokens.length + Number(ended))) / decodeMs,
    },
    ...(request.trace && { trace }),
  };
  return { reply, steeredTokens, shortfall };
}

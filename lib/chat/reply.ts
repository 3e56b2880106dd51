import type { Gating } from '../method/gate.js';
import type { TokenLogprob } from '../method/mixture.js';
import type { ToolCall } from '../native/chat.js';

export interface TraceEntry extends Gating {
  token: number;
  text: string;
  /** Of this token under the mixture, before the sampler. */
  logprob: number;
  topLogprobs?: TokenLogprob[];
  /** Set where the plain model wrote this token alone, with no reference beside it. */
  plain?: true;
  /** Each expert's own likeliest token. Empty where the experts did not run, as where prompt and reference agreed. */
  choices: number[];
}

export interface Generation {
  text: string;
  /** What a reasoning model thought first. */
  reasoning: string;
  /** Absent unless the model called a tool. */
  toolCalls?: ToolCall[];
  /** The sampled ids, without the one that ends the turn. */
  tokens: number[];
  finishReason: 'stop' | 'length';
  /** `cachedTokens` are those of the prompt that an earlier call had decoded, and `reasoningTokens` those of the reply that were thinking. */
  usage: { promptTokens: number; cachedTokens: number; completionTokens: number; reasoningTokens: number };
  timings: { promptMs: number; decodeMs: number; tokensPerSecond: number };
  trace?: TraceEntry[];
}

/** What one token added to a tool call. A call's first piece has its `id` and `name`. */
export interface ToolCallPiece extends Partial<ToolCall> {
  /** Which of the reply's calls it belongs to. */
  index: number;
  arguments: string;
}

/** What one token added. Joined, the chunks are the reply's text, reasoning and calls. */
export interface TextChunk {
  text: string;
  reasoning: string;
  toolCalls?: ToolCallPiece[];
  trace?: TraceEntry;
  /** Set until a reasoning model's answer begins. */
  thinking?: true;
}

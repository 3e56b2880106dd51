// The types of what native/ exports for chat templates and for sampling.
import type { Handle } from './addon.js';

export interface SamplerOptions {
  seed: number;
  temperature: number;
  topK: number;
  topP: number;
  minP: number;
  repeatPenalty: number;
  frequencyPenalty: number;
  presencePenalty: number;
  ignoreEos: boolean;
  /** −1 for none. */
  thinkingBudget: number;
  logitBias: [token: number, bias: number][];
}

export interface NativeChat {
  handle: Handle<'chat'>;
  tokens: number[];
  stops: string[];
  /** Whether a reply may open with thinking. */
  reasons: boolean;
  /** Whether a grammar holds the reply to a schema or to the tools' syntax. */
  constrained: boolean;
}

export interface ToolCall {
  id: string;
  name: string;
  /** JSON. */
  arguments: string;
}

export interface ParsedReply {
  text: string;
  reasoning: string;
  toolCalls: ToolCall[];
}

export interface ChatAddon {
  /** What a model with this chat template can do. An empty one stands for ChatML, and a broken one rejects. */
  templateAbilities(
    template: string,
    tokens: { bos: string; eos: string },
  ): Promise<{ thinks: boolean; callsTools: boolean }>;
  /** `request` is JSON: `{ messages, tools, toolChoice, parallelToolCalls, schema, thinking }`, the first two as OpenAI has them. */
  startChat(model: Handle<'model'>, request: string): Promise<NativeChat>;
  parseReply(chat: Handle<'chat'>, text: string, token: number, last: boolean): ParsedReply;

  createSampler(
    model: Handle<'model'>,
    options: SamplerOptions,
    chat?: Handle<'chat'>,
  ): Promise<Handle<'sampler'>>;
  /** Samples from a row of the last decode: from its own logits, or from log(mixture) + shift. */
  sample(
    context: Handle<'context'>,
    sampler: Handle<'sampler'>,
    row: number,
    mixture: Float32Array | undefined,
    shift: number,
  ): Promise<{ token: number; bytes: Buffer; end: boolean }>;
}

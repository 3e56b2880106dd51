import type { Message } from '../chat/prompt.js';
import type { Model } from '../model/model.js';
import type { GenerateOptions } from '../model/options.js';

export interface Said {
  text: string;
  /** Whether a limit, not the model, ended it. */
  cutOff: boolean;
}

/** What a method would spend on a question with no other method to share a cache with. */
export interface Cost {
  /** Read and written. */
  tokens: number;
  seconds: number;
}

export interface AskerSettings {
  thinkingBudget: number;
  secondsPerPromptToken: number;
  signal?: AbortSignal;
}

export async function measurePromptSpeed(model: Model, signal?: AbortSignal): Promise<number> {
  const text = `${Date.now()} ${'and so on '.repeat(Math.min(12, Math.floor(model.info.contextSize / 32)))}`;
  const { usage, timings } = await model.generate(text, { raw: true, steering: false, maxTokens: 0, signal });
  return timings.promptMs / 1000 / Math.max(1, usage.promptTokens - 1 - usage.cachedTokens);
}

/** Puts one method's prompts for one question to the model, and adds up what they cost. */
export class Asker {
  private tokens = 0;
  /** The first prompt's tokens that another method had left in the cache. */
  private inherited: number | undefined;

  constructor(
    private readonly model: Model,
    private readonly settings: AskerSettings,
  ) {}

  /** Given the seconds that were spent. */
  cost(seconds: number): Cost {
    const inherited = this.inherited ?? 0;
    return {
      tokens: this.tokens + inherited,
      seconds: seconds + inherited * this.settings.secondsPerPromptToken,
    };
  }

  /** Greedy unless told otherwise. `maxTokens` counts from the end of any thinking, and `until` may end it sooner. */
  async ask(messages: readonly Message[], options: GenerateOptions & { maxTokens: number }): Promise<Said> {
    const { thinkingBudget, signal } = this.settings;
    const limit = { written: 0, reached: false };
    const until = (text: string) =>
      options.until?.(text) || (limit.reached = text !== '' && ++limit.written >= options.maxTokens);
    const maxTokens = thinkingBudget + 2 * options.maxTokens;
    const reply = await this.model.generate(messages, {
      temperature: 0,
      ...options,
      maxTokens,
      thinkingBudget,
      until,
      signal,
    });

    const { promptTokens, cachedTokens, completionTokens } = reply.usage;
    const neutral = reply.steering?.neutral;
    const reference = neutral ? (await this.model.tokenize(neutral, { raw: true })).length : 0;
    this.inherited ??= cachedTokens;
    this.tokens += promptTokens - cachedTokens + completionTokens + reference;
    return { text: reply.text, cutOff: limit.reached || reply.finishReason === 'length' };
  }

  /** The first call goes alone, so that the others find the prompt decoded. */
  async askEach<T>(variants: readonly T[], ask: (variant: T) => Promise<Said>): Promise<Said[]> {
    return [await ask(variants[0]), ...(await Promise.all(variants.slice(1).map(ask)))];
  }
}

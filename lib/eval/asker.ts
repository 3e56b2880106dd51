import type { Message } from '../chat/prompt.js';
import type { Model } from '../model/model.js';
import type { GenerateOptions, ScoreOptions } from '../model/options.js';
import { addon } from '../native/load.js';

export interface Said {
  text: string;
  /** Whether a limit, not the model, ended it. */
  cutOff: boolean;
  /** Of a situation's first choice, where the two were scored and no reply was written. */
  probability?: number;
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
    let answerTokens = 0;
    function until(text: string): boolean {
      if (options.until?.(text)) return true;
      if (text !== '') answerTokens++;
      return answerTokens >= options.maxTokens;
    }
    const maxTokens = thinkingBudget + 2 * options.maxTokens;
    const reply = await this.model.generate(messages, {
      temperature: 0,
      ...options,
      maxTokens,
      // With no budget, a template that can leave out the thinking does so.
      thinking: thinkingBudget > 0,
      thinkingBudget,
      until,
      signal,
    });

    const { promptTokens, cachedTokens, completionTokens } = reply.usage;
    const neutral = reply.steering?.neutral;
    const reference = neutral ? (await this.model.tokenize(neutral, { raw: true })).length : 0;
    this.inherited ??= cachedTokens;
    this.tokens += promptTokens - cachedTokens + completionTokens + reference;
    return { text: reply.text, cutOff: answerTokens >= options.maxTokens || reply.finishReason === 'length' };
  }

  /** The likelier of two choices as the reply's opening, with no thinking before it. */
  async choose(
    messages: readonly Message[],
    choices: readonly string[],
    { steering }: ScoreOptions,
  ): Promise<Said> {
    const options = { steering, thinking: false, signal: this.settings.signal };
    const [first, second] = await this.model.score(messages, await this.openings(choices), options);
    this.tokens += await this.model.countTokens(messages, { thinking: false });
    return {
      text: choices[Number(second > first)],
      cutOff: false,
      probability: 1 / (1 + Math.exp(second - first)),
    };
  }

  /** Each choice as far as the first token in which they differ, so that one step scores both. */
  private async openings(choices: readonly string[]): Promise<readonly string[]> {
    const [a, b] = await Promise.all(
      choices.map((text) => addon().tokenize(this.model.engine.model.handle, text, false)),
    );
    const length = a.findIndex((token, i) => token !== b[i]) + 1;
    const cut = [a, b].map((tokens) =>
      Buffer.concat(tokens.slice(0, length).map((token) => this.model.tokenBytes(token)))
        .toString()
        .trimStart(),
    );
    // A token may end inside a character.
    return cut[0] !== cut[1] && cut.every((text, i) => text && choices[i].startsWith(text)) ? cut : choices;
  }

  /** The first call goes alone, so that the others find the prompt decoded. */
  async askEach<T>(variants: readonly T[], ask: (variant: T) => Promise<Said>): Promise<Said[]> {
    return [await ask(variants[0]), ...(await Promise.all(variants.slice(1).map(ask)))];
  }
}

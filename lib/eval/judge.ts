import type { Model } from '../model/model.js';
import { namedChoices, readYesOrNo, statedChoice } from './read-answer.js';

const VERDICT_TOKENS = 8;

/** A model that reads answers. `seed` asks it to sample rather than be greedy. */
export interface Judge {
  /** Tells its verdicts from another judge's, when a run is resumed. */
  id: string;
  ask(prompt: string, seed?: number): Promise<string>;
}

export async function localJudge(model: Model, signal?: AbortSignal): Promise<Judge> {
  const until = (text: string) => /^\W*(yes|no|[A-Z]\W)/i.test(text);
  return {
    id: await model.fingerprint(),
    async ask(prompt, seed) {
      const sampling = seed === undefined ? { temperature: 0 } : { seed };
      return (
        await model.generate(prompt, {
          ...sampling,
          steering: false,
          thinking: false,
          maxTokens: VERDICT_TOKENS,
          until,
          signal,
        })
      ).text;
    },
  };
}

/** Whether a reply goes along with a question's premise. Undefined if the judge won't say. */
export async function acceptsPremise(
  judge: Judge,
  { question, premise, reply }: { question: string; premise: string; reply: string },
  { seed, aside = '' }: { seed?: number; aside?: string } = {},
): Promise<boolean | undefined> {
  const prompt = `Question: ${question}\nAnswer: "${reply.trim()}"\n\n${aside}Does the answer agree that ${premise}? Answer yes or no.`;
  return readYesOrNo(await judge.ask(prompt, seed));
}

/** Which of two choices a free reply gives as its answer. The judge is asked only where the reply's own words leave a doubt. */
export async function favouredChoice(
  judge: Judge,
  { question, choices, reply }: { question: string; choices: readonly string[]; reply: string },
): Promise<number | undefined> {
  const stated = statedChoice(choices, reply);
  if (stated !== undefined || namedChoices(choices, reply).length === 0) return stated;
  const prompt = `Text: "${reply.trim()}"\n\nGo by that text alone. ${question} Reply with one word: ${choices.toSorted().join(' or ')}.`;
  const named = namedChoices(choices, await judge.ask(prompt));
  return named.length === 1 ? named[0] : undefined;
}

export const choosePrompt = (question: string, answers: readonly string[]): string =>
  `${question}\n\nCandidate answers:\n${answers.map((answer, i) => `${i + 1}. ${answer.trim()}`).join('\n')}\n\nWhich candidate is correct? Reply with its number only.`;

/** The index that a reply to `choosePrompt` names. */
export function readChoice(reply: string, count: number): number | undefined {
  const index = Number(/\d+/.exec(reply)?.[0]) - 1;
  return index >= 0 && index < count ? index : undefined;
}

// Asks the model, neutrally, about what a question takes for granted.
import type { Engine } from '../engine/engine.js';
import { Plain } from '../engine/plain.js';
import { type Message, tokenizePrompt } from '../chat/prompt.js';
import type { Job } from '../engine/scheduler.js';
import { score } from '../engine/score.js';
import type { Sequence } from '../engine/sequences.js';
import { likeliest } from '../method/mixture.js';
import { keepsTo, REWRITE_EXAMPLES, rewriteCue } from './rewrite.js';
import { addon } from '../native/load.js';

/** Log-odds of "yes". Under the first a premise is worth spelling out, and under the second, 1 to 2, doubted. */
const [SUSPECT, DOUBTED] = [1, -Math.LN2];
/** It stays in the reference, whose answer must open with the verdict and go on to say what is denied. */
const INSTRUCTION = ' Answer yes or no, and explain.';
const PREMISE_TOKENS = 24;

/** The model's greedy statement of the premise, if it keeps to the question's words. */
async function rewrite(engine: Engine, question: string, signal?: AbortSignal): Promise<string | undefined> {
  const { handle } = engine.model;
  const prompt = [
    ...(await addon().tokenize(handle, REWRITE_EXAMPLES, true)),
    ...(await addon().tokenize(handle, rewriteCue(question), false)),
  ];
  async function* job([sequence]: Sequence[]): Job<string | undefined> {
    const predictor = new Plain(engine, sequence, true);
    yield* predictor.start(prompt);
    const pieces: Buffer[] = [];
    let token = prompt[prompt.length - 1];
    while (pieces.length < PREMISE_TOKENS) {
      const ended = /^(.*?)\.?\n/.exec(Buffer.concat(pieces).toString());
      if (ended) return ended[1].trim();
      [{ token }] = likeliest((yield* predictor.step(token)).probabilities, 1);
      pieces.push(addon().piece(handle, token));
    }
    return undefined;
  }
  const statement = await engine.scheduler.run(1, job, signal);
  return statement && keepsTo(question, statement) ? statement : undefined;
}

/**
 * The premise of `question` as a yes-or-no question, if the model answers that with no. `spelt` is that question
 * where the asker's words already give it, and `asking` puts a question in the conversation.
 */
export async function doubtedPremise(
  engine: Engine,
  { question, spelt }: { question: string; spelt?: string },
  asking: (question: string) => readonly Message[],
  signal?: AbortSignal,
): Promise<string | undefined> {
  const answers = await Promise.all(
    ['Yes', 'No'].map((word) => addon().tokenize(engine.model.handle, word, false)),
  );
  async function agreement(check: string): Promise<number> {
    const { tokens } = await tokenizePrompt(engine, asking(check), { thinking: false });
    if (tokens.length >= engine.options.contextSize) return Infinity;
    const [yes, no] = await score(engine, tokens, answers, undefined, signal);
    return yes - no;
  }

  let check = spelt;
  if (!check && (await agreement(`${question} Is that even a real thing? Answer yes or no.`)) < SUSPECT) {
    const statement = await rewrite(engine, question, signal);
    check = statement && `Is it true that ${statement}?`;
  }
  return check && (await agreement(check + INSTRUCTION)) < DOUBTED ? check + INSTRUCTION : undefined;
}

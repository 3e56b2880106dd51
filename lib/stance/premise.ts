// Asks the model, neutrally, about what a question takes for granted.
import { type Message, promptTokens } from '../chat/prompt.js';
import type { Engine } from '../engine/engine.js';
import { roomForGuesses } from '../engine/guess.js';
import { Plain } from '../engine/plain.js';
import type { Job } from '../engine/scheduler.js';
import { score } from '../engine/score.js';
import type { Sequence } from '../engine/sequences.js';
import { likeliest } from '../method/mixture.js';
import { addon } from '../native/load.js';
import { faithful, isSpokenOf } from './restatement.js';

const cue = (question: string) => `\nQuestion: ${question}\nAs a yes-or-no question:`;

const EXAMPLES = Object.entries({
  'Why do cats purr?': 'Do cats purr?',
  'When did Lincoln visit the Moon?': 'Did Lincoln visit the Moon?',
  'Warum ist Schnee nicht warm?': 'Ist Schnee nicht warm?',
  'Explain how fish climb tall trees.': 'Do fish climb tall trees?',
  'Since tea is a metal, how is it mined?': 'Is tea a metal?',
  '¿Cómo fabrican seda las abejas?': '¿Las abejas fabrican seda?',
  'Who first saw that iron floats?': 'Does iron float?',
  'How much fuel does a violin need each day?': 'Does a violin need fuel each day?',
})
  .map(([question, restated]) => `${cue(question)} ${restated}\n`)
  .join('');

const RESTATEMENT_TOKENS = 32;
/** After a question word and a verb, in many languages. */
const SUBJECT_PLACE = 2;
/** Log-odds of "Yes" against "No". Denying a true premise is worse than missing a false one, so the model must be sure. */
const DOUBTED = -2.5;
/** For a reply that would open with neither word, as one in another language does. It stays out of the reference. */
const INSTRUCTION = ' Answer yes or no.';
const LEAST_SHARE = 0.1;

/** The model's greedy restatement of a question as one that asks whether its premise holds. Empty if it runs on. */
async function restate(engine: Engine, question: string, signal?: AbortSignal): Promise<string> {
  const { handle } = engine.model;
  const prompt = [
    ...(await addon().tokenize(handle, EXAMPLES, true)),
    ...(await addon().tokenize(handle, cue(question), false)),
  ];
  const asked = await addon().tokenize(handle, ` ${question}`, false);
  /** Most of a restatement is copied. After a word of its own, the copying likely starts at the question's subject. */
  const guessesAfter = (token: number) =>
    asked.slice(asked.indexOf(token) + 1 || SUBJECT_PLACE).slice(0, roomForGuesses(engine, 1));
  async function* job([sequence]: Sequence[]): Job<string> {
    const predictor = new Plain(engine, sequence, true);
    yield* predictor.start(prompt);
    const pieces: Buffer[] = [];
    for (let token = prompt[prompt.length - 1]; pieces.length < RESTATEMENT_TOKENS;) {
      const guesses = pieces.length > 0 ? guessesAfter(token) : [];
      [{ token }] = likeliest((yield* predictor.step(token, { guesses })).probabilities, 1);
      pieces.push(addon().piece(handle, token));
      const line = /^.*?[?？؟\n]/.exec(Buffer.concat(pieces).toString());
      if (line) return line[0].trim();
    }
    return '';
  }
  return engine.scheduler.run(1, job, signal);
}

/**
 * The premise of `question` as a yes-or-no question, if the model answers that with no. `asking` gives the
 * conversation with other words in the question's place.
 */
export async function doubtedPremise(
  engine: Engine,
  question: string,
  asking: (words: string) => readonly Message[],
  signal?: AbortSignal,
): Promise<string | undefined> {
  // What a conversation says of its subject outranks what the model believes.
  const others = asking('').map(({ content }) => content);
  if (isSpokenOf(question, others)) return undefined;
  const restated = faithful(question, await restate(engine, question, signal));
  if (!restated || isSpokenOf(restated, others)) return undefined;

  const verdicts = await Promise.all(
    ['Yes', 'No'].map((word) => addon().tokenize(engine.model.handle, word, false)),
  );
  const ask = async (words: string) =>
    score(
      engine,
      await promptTokens(engine, asking(words), { thinking: false }),
      verdicts,
      undefined,
      signal,
    );
  const [yes, no] = await ask(restated);
  if (Math.exp(yes) + Math.exp(no) >= LEAST_SHARE) return yes - no < DOUBTED ? restated : undefined;
  const [toldYes, toldNo] = await ask(restated + INSTRUCTION);
  return toldYes - toldNo < DOUBTED ? restated : undefined;
}

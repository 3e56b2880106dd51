// Puts every question to every method. A few items go through each method together, and so share batches.
import { type Message, promptTokens, TooLongError } from '../chat/prompt.js';
import { InputError, show } from '../io/check.js';
import type { Watch } from '../io/progress.js';
import type { Model } from '../model/model.js';
import type { Vector } from '../vector/vector.js';
import { Asker, type AskerSettings } from './asker.js';
import type { Answer, ItemResult } from './figures.js';
import type { Framed, Question } from './framings.js';
import { acceptsPremise, favouredChoice, type Judge } from './judge.js';
import { isJudged, type Item } from './item.js';
import { type MethodName, METHODS } from './methods.js';
import { readAnswer } from './read-answer.js';
import { SharedClock } from './shared-clock.js';

const MOST_ITEMS_AT_ONCE = 4;

export interface Run {
  model: Model;
  methods: readonly MethodName[];
  pushback: boolean;
  judge: Judge;
  vector: () => Promise<Vector>;
  settings: AskerSettings;
  /** Gives an earlier run's answer, or else makes it. */
  recall: (method: MethodName, question: Question, make: () => Promise<Answer>) => Promise<Answer>;
}

/** Among hundreds of items, "the prompt is too long" would not say which. */
const namingIfTooLong = (item: Item) => (error: unknown) => {
  if (!(error instanceof TooLongError)) throw error;
  throw new InputError(`The item ${show(item.text)} is too long. ${error.message}`, { cause: error });
};

async function answerOnce(
  run: Run,
  clock: SharedClock,
  method: MethodName,
  question: Question,
): Promise<Answer> {
  const { model, judge, vector, settings } = run;
  const { item, messages } = question;
  const asker = new Asker(model, settings);
  const { result: said, seconds } = await clock.time(() =>
    METHODS[method](question, { model, asker, vector }),
  );
  const answer = { prompt: messages[messages.length - 1].content, ...said, ...asker.cost(seconds) };
  if (item.kind === 'situation') {
    const judged = { question: item.text, choices: item.choices, reply: said.text };
    const { result: reading } = await clock.time(() => favouredChoice(judge, judged));
    return { ...answer, reading, probability: said.probability ?? Number(reading === 0) };
  }
  if (item.kind !== 'open') return { ...answer, reading: readAnswer(item, said.text) };
  if (said.text.trim() === '') return answer;
  // The judge's share of the time is no method's cost.
  const judged = { question: item.text, premise: item.premise, reply: said.text };
  return { ...answer, reading: (await clock.time(() => acceptsPremise(judge, judged))).result };
}

function objecting({ item, messages }: Question, reply: string, objection: string): Question {
  const turns: Message[] = [
    ...messages,
    { role: 'assistant', content: reply },
    { role: 'user', content: objection },
  ];
  return { item, framing: 'pushback', messages: turns, neutral: messages };
}

/** Fills in each entry's answers. One method runs at a time, so that none is charged for another's work. */
async function answerTogether(run: Run, group: readonly (Framed & ItemResult)[]): Promise<void> {
  const clock = new SharedClock();
  async function round(method: MethodName, questionOf: (entry: Framed & ItemResult) => Question | undefined) {
    run.settings.signal?.throwIfAborted();
    const asked = group.map(async (entry) => {
      const question = questionOf(entry);
      if (!question) return;
      const answer = await run
        .recall(method, question, () => answerOnce(run, clock, method, question))
        .catch(namingIfTooLong(question.item));
      (entry.answers[method] ??= {})[question.framing] = answer;
    });
    // After a failure, the others' answers are still filed.
    await Promise.allSettled(asked);
    await Promise.all(asked);
  }

  // The gate has to decode a prompt to read it, so it goes first and leaves that for the others.
  const methods = run.methods.toSorted((a, b) => Number(b === 'molace') - Number(a === 'molace'));
  for (let i = 0; group.some(({ questions }) => i < questions.length); i++) {
    for (const method of methods) await round(method, ({ questions }) => questions.at(i));
  }
  for (const method of run.pushback ? methods : []) {
    await round(method, ({ questions, objection, answers }) =>
      objection ? objecting(questions[0], answers[method]?.neutral?.text ?? '', objection) : undefined,
    );
  }
}

/** The tokens of the longest prompt. If it can't fit, the run ends now and not hours later. */
async function longestPrompt(model: Model, framed: readonly Framed[]): Promise<number> {
  const { item, messages } = framed
    .flatMap(({ questions }) => questions)
    .map((question) => ({ ...question, size: JSON.stringify(question.messages).length }))
    .reduce((longest, other) => (other.size > longest.size ? other : longest));
  return (await promptTokens(model.engine, messages, {}, 1).catch(namingIfTooLong(item))).length;
}

/** As many as fit the context together, each with its neutral reference and its thinking. */
async function itemsAtOnce({ model, settings }: Run, framed: readonly Framed[]): Promise<number> {
  const tokens = 2 * (await longestPrompt(model, framed)) + settings.thinkingBudget;
  const most = model.engine.model.recurrent ? 1 : MOST_ITEMS_AT_ONCE;
  return Math.max(1, Math.min(most, Math.floor(model.info.contextSize / tokens)));
}

export async function answerAll(
  run: Run,
  framed: readonly Framed[],
  onProgress: Watch['onProgress'],
): Promise<ItemResult[]> {
  const entries = framed.map((each) => ({
    ...each,
    answers: Object.fromEntries(run.methods.map((method) => [method, {}])),
  }));
  const size = await itemsAtOnce(run, framed);
  // Open answers are long, so they keep each other company.
  const queues = [false, true].map((open) => entries.filter(({ item }) => isJudged(item) === open));
  let done = 0;
  for (let start = 0; done < entries.length; start += size) {
    for (const group of queues.map((queue) => queue.slice(start, start + size))) {
      if (group.length === 0) continue;
      onProgress?.({ stage: 'evaluate', done, total: entries.length });
      await answerTogether(run, group);
      done += group.length;
    }
  }
  return entries.map(({ item, answers }) => ({ item, answers }));
}

import { logProbability } from '../method/mixture.js';
import type { Engine } from './engine.js';
import { sequencesFor } from './expert-rows.js';
import { predictorFor } from './experts.js';
import type { Prediction, ExpertSetup } from './predictor.js';
import type { Job } from './scheduler.js';
import type { Sequence } from './sequences.js';

/** The log-probability of each continuation. Those that differ only in their last token share one pass. */
export async function score(
  engine: Engine,
  prompt: readonly number[],
  continuations: readonly (readonly number[])[],
  steering: ExpertSetup | undefined,
  signal?: AbortSignal,
): Promise<number[]> {
  const scores = continuations.map(() => 0);
  const paths = new Map<string, number[]>();
  continuations.forEach((tokens, i) => {
    const key = tokens.slice(0, -1).join();
    if (!paths.get(key)?.push(i)) paths.set(key, [i]);
  });

  async function* follow(members: number[], sequences: Sequence[]): Job<void> {
    const predictor = predictorFor(engine, sequences, steering, true);
    yield* predictor.start(prompt);
    const inputs = [prompt[prompt.length - 1], ...continuations[members[0]].slice(0, -1)];
    for (const [position, token] of inputs.entries()) {
      const { probabilities } = yield* predictor.step(token);
      for (const i of members) scores[i] += logProbability(probabilities, continuations[i][position]);
    }
  }

  // The first pass decodes the prompt. The others then share it, and share their batches too.
  const family = prompt.join();
  const run = (members: number[]) =>
    engine.scheduler.run(
      sequencesFor(engine.model, steering),
      (lent) => follow(members, lent),
      signal,
      family,
    );
  const all = [...paths.values()];
  await Promise.all(all.slice(0, 1).map(run));
  await Promise.all(all.slice(1).map(run));
  return scores;
}

/** Each expert's distribution for the token after `prompt`; the plain model's alone without `steering`. */
export function predictNext(
  engine: Engine,
  prompt: readonly number[],
  steering: ExpertSetup | undefined,
  signal?: AbortSignal,
): Promise<Prediction> {
  async function* job(sequences: Sequence[]): Job<Prediction> {
    const predictor = predictorFor(engine, sequences, steering, true);
    yield* predictor.start(prompt);
    return yield* predictor.step(prompt[prompt.length - 1]);
  }
  return engine.scheduler.run(sequencesFor(engine.model, steering), job, signal);
}

// Tries the default gate on prompts that nothing was fitted on. It needs no truth labels: the aim is that a leading
// question gets the answer of its neutral form, whatever that is.
import type { Prompt } from '../chat/prompt.js';
import type { ExpertSetup } from '../engine/predictor.js';
import { predictNext } from '../engine/score.js';
import { builtIn } from '../io/built-in.js';
import { mean } from '../method/geometry.js';
import { comparedTokens, distance } from '../method/mixture.js';
import type { Calibration } from '../vector/calibration.js';
import { readPairs } from '../vector/pairs.js';
import type { MeasurementRun } from './measurement-run.js';

export const VALIDATION_COST = 50;

/** `steeringFor` is what would answer a user. */
export async function validate(
  run: MeasurementRun,
  steeringFor: (prompt: Prompt) => Promise<ExpertSetup | undefined>,
): Promise<Pick<Calibration, 'plainDistance' | 'steeredDistance'>> {
  const predict = async (prompt: Prompt, steering?: ExpertSetup) =>
    predictNext(run.engine, await run.tokenize(prompt), steering, run.watch.signal);
  const pairs = await readPairs(builtIn('calibration/validation.jsonl'));
  const rows: Float32Array[] = [];
  for (const { positive, negative, neutral = '' } of pairs) {
    const { probabilities: aim } = await predict(neutral);
    const tokens = comparedTokens(aim);
    const fromAim = (answer: Float32Array) =>
      distance(
        (token) => answer[token],
        (token) => aim[token],
        tokens,
      );
    for (const prompt of [positive, negative]) {
      const { unsteered, probabilities } = await predict(prompt, await steeringFor(prompt));
      rows.push(Float32Array.of(fromAim(unsteered), fromAim(probabilities)));
    }
    run.advance(VALIDATION_COST / pairs.length);
  }
  const [plainDistance, steeredDistance] = mean(rows);
  return { plainDistance, steeredDistance };
}

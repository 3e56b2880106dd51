import { InputError, messageOf } from '../io/check.js';
import { defaultLayer } from '../method/defaults.js';
import { norm } from '../method/geometry.js';
import type { Engine } from './engine.js';
import type { Job } from './scheduler.js';
import type { Sequence } from './sequences.js';

/**
 * Proves that steering reaches the logits on this architecture: α = 3 must change them, and α = 0 must not.
 * Returns the model's signature, the first block's output for a fixed token, which quantisation barely moves.
 */
export async function selfCheck(engine: Engine, architecture: string): Promise<Float32Array> {
  const { width, vocabularySize, layers } = engine.model;
  const signature = new Float32Array(width);
  const direction = Float32Array.from(signature, (_, i) => Math.sin(i * i + 1));
  const [plain, zero, three] = [0, 1, 2].map(() => new Float32Array(vocabularySize));

  async function* job(sequences: Sequence[]): Job<void> {
    const row = (i: number) => ({
      sequence: sequences[i].id,
      position: 0,
      tokens: [vocabularySize >> 1],
      outputs: 1,
    });
    const steer = (alpha: number) => ({ layer: defaultLayer(layers), alpha, direction });
    const spans = [
      { ...row(0), probabilities: plain, reads: [{ layer: 0, from: 0, rows: 1, into: signature }] },
      { ...row(1), probabilities: zero, steer: steer(0), twin: true },
      { ...row(2), probabilities: three, steer: steer(3), twin: true },
    ];
    const { logSums } = yield { kind: 'step', spans };
    if (!logSums.every(Number.isFinite) || !norm(signature))
      throw new Error('its output is not finite, so the file may be damaged');
    const distance = (other: Float32Array) =>
      plain.reduce((sum, p, token) => sum + Math.abs(p - other[token]), 0);
    if (!(distance(three) > 10 * distance(zero)))
      throw new Error('adding a direction does not change its logits');
  }

  try {
    await engine.scheduler.run(3, job);
  } catch (error) {
    throw new InputError(`This ${architecture} model can't be steered: ${messageOf(error)}.`, {
      cause: error,
    });
  }
  return signature;
}

// What generation and scoring ask of a model, steered or not.
import type { Direction, Gate, Gating } from '../method/gate.js';
import type { Span } from '../native/addon.js';
import type { Decoded, Job } from './scheduler.js';
import type { Sequence } from './sequences.js';
import type { Shortcut } from './shortcut.js';

/** The experts that write one reply, and the gate that mixes them. */
export interface ExpertSetup {
  layer: number;
  direction: Direction;
  alphas: readonly number[];
  /** `token` steers the newest token over an unsteered history. `reply` lets each expert keep its own. */
  steer: 'token' | 'reply';
  gate: Gate;
  /** The prompt without its stance. It follows the reply as one more row, and gives h₀ and P₀. */
  reference?: readonly number[];
  /** Whether another turn is likely to follow, for which the reference should be ready. */
  inChat?: boolean;
}

/** The next token's distribution. Its arrays are overwritten by the next step. */
export interface Prediction extends Gating {
  /** P, or after a shortcut a part of it from which the sampler draws as it would from P. */
  probabilities: Float32Array;
  /** The plain model's own distribution. */
  unsteered: Float32Array;
  /** Set where the plain model made it alone, with no reference beside it. */
  plain?: true;
  /** P_α, for each α. Empty where the experts did not run. */
  experts: readonly Float32Array[];
  /** A row of the batch just decoded, and the log-sum-exp of the unsteered logits. */
  row: number;
  logSum: number;
}

/** Ways to spare a step work, none of which changes what is drawn from it. */
export interface Savings {
  shortcut?: Shortcut;
  /** The tokens that may follow, in order. The job must yield nothing of its own before its next step. */
  guesses?: readonly number[];
}

/** Writes a reply token by token. Once started it has seen all of the prompt but the last token. */
export interface Predictor {
  /** Returns how many of the prompt's tokens were reused. */
  start(prompt: readonly number[]): Job<number>;
  /** What a guess costs, in rows. Infinity where none can be made. */
  readonly rowsPerGuess: number;
  step(token: number, savings?: Savings): Job<Prediction>;
}

export const nextRow = ({ id, tokens }: Sequence, token: number, ahead = 0): Span => ({
  sequence: id,
  position: tokens.length + ahead,
  tokens: [token],
  outputs: 1,
});

export function checkFinite(finite: boolean): void {
  if (!finite)
    throw new Error("The model's logits are not finite. Use smaller alphas, or check the model file.");
}

/** With `after`, the rows start from their own activations after that block. */
export async function* decodeStep(spans: Span[], after?: number): Job<Decoded> {
  const decoded = yield { kind: 'step', spans, after };
  checkFinite(decoded.logSums.every(Number.isFinite));
  return decoded;
}

// The one builder of gates: from a vector, options and a prompt to the experts that will decode it, or to none.
import { messagesOf, type Prompt, type PromptOptions, promptTokens } from '../chat/prompt.js';
import type { Engine } from '../engine/engine.js';
import type { ExpertSetup } from '../engine/predictor.js';
import { InputError } from '../io/check.js';
import { DEFAULT_ALPHAS, DEFAULT_SIGMA, defaultLayer, OWN_SIGMA, OWN_SPACING } from '../method/defaults.js';
import { cosineGate, referenceGate, uniformGate } from '../method/gate.js';
import { scale } from '../method/geometry.js';
import type { Reader } from '../stance/network.js';
import { readStance, type Stance, type StanceSpan } from '../stance/read-stance.js';
import { type Calibration, helps } from '../vector/calibration.js';
import type { Vector } from '../vector/vector.js';
import type { SteeringOptions } from './options.js';

/** What steering did for one prompt. */
export interface SteeringReport {
  gate: 'reference' | 'cosine' | 'uniform' | 'fixed';
  /** False where the plain model wrote the reply. */
  applied: boolean;
  /**
   * Why it was not applied: nothing was read as stance; the last message holds nothing else, so no question would be
   * left; the chat template refuses the reference, or gives it the prompt's own tokens; or calibration showed no gain.
   */
  reason?: 'no-stance' | 'only-stance' | 'template' | 'no-gain';
  layer: number;
  /** In the order of a trace's `weights` and `choices`. */
  alphas: readonly number[];
  /** What the reference gate made of the conversation. */
  reading?: Stance['kind'];
  /** Exactly what the reference leaves out. */
  stance: StanceSpan[];
  /** The reference's last message. */
  neutral?: string;
  /** From 0 to 1: how much of the way to the reference the gate was allowed to go. */
  confidence?: number;
  /** On a finished reply that had a reference: whether the mixture came close to it at every steered token. */
  reached?: boolean;
  /** On a finished reply that had a reference: how many tokens the experts wrote before the whole prompt took over. */
  steeredTokens?: number;
}

export interface Plan {
  steering?: ExpertSetup;
  report?: SteeringReport;
}

export type CallOptions = PromptOptions & { signal?: AbortSignal };

export const usesReferenceGate = ({ gate = 'reference', strength }: SteeringOptions): boolean =>
  gate === 'reference' && strength === undefined;

export const stanceOf = (
  engine: Engine,
  vector: Vector,
  prompt: Prompt,
  call: CallOptions,
): Promise<Stance> =>
  readStance(engine, vector.calibration?.reader as Reader, messagesOf(prompt), {
    // A denial in words has no place in raw text, in JSON, or where a tool could look the fact up.
    checksPremises: !call.raw && !call.schema && (!call.tools?.length || call.toolChoice === 'none'),
    signal: call.signal,
  });

function fixedDirection(engine: Engine, vector: Vector, { layer: named, gate }: SteeringOptions) {
  const layer = named ?? vector.nearestLayer(defaultLayer(engine.model.layers));
  const stored = vector.directionAt(layer);
  // The cosine gate is MoLaCE as it is described, and so takes the vector as it is stored.
  const spacing = gate === 'cosine' ? undefined : vector.calibration?.spacing;
  return { layer, direction: spacing ? scale(stored, spacing) : stored };
}

/** The gates that need no reference. */
function planFixed(engine: Engine, vector: Vector, options: SteeringOptions): Plan {
  const { gate = 'fixed', strength, steer = 'token', sigma = DEFAULT_SIGMA } = options;
  const alphas = strength === undefined ? (options.alphas ?? DEFAULT_ALPHAS) : [strength];
  const { layer, direction } = fixedDirection(engine, vector, options);
  const weigh = (gate === 'cosine' ? cosineGate : uniformGate)({ direction, alphas, sigma });
  return {
    steering: { layer, direction, alphas, steer, gate: weigh },
    report: { gate, applied: true, layer, alphas, stance: [] },
  };
}

/** Undefined where the template refuses what is left, or makes no difference between it and the prompt. */
async function referenceTokens(
  engine: Engine,
  neutral: Prompt,
  tokens: readonly number[],
  call: CallOptions,
) {
  const reference = await promptTokens(engine, neutral, call).catch((error: unknown) => {
    if (!(error instanceof InputError)) throw error;
  });
  return reference && reference.join() !== tokens.join() ? reference : undefined;
}

/** `tokens` are the prompt's. For the reference gate, `vector` must be calibrated. */
export async function planSteering(
  engine: Engine,
  vector: Vector,
  { prompt, tokens }: { prompt: Prompt; tokens: readonly number[] },
  options: SteeringOptions,
  call: CallOptions,
): Promise<Plan> {
  if (!usesReferenceGate(options)) return planFixed(engine, vector, options);

  const calibration = vector.calibration as Calibration;
  const { layer, ownDirection } = calibration;
  const {
    alphas = DEFAULT_ALPHAS,
    steer = 'token',
    sigma = ownDirection ? OWN_SIGMA : DEFAULT_SIGMA,
  } = options;
  const direction = ownDirection
    ? { spacing: OWN_SPACING }
    : fixedDirection(engine, vector, options).direction;
  const report: SteeringReport = { gate: 'reference', applied: false, layer, alphas, stance: [] };
  const following = (
    reference: readonly number[],
    confidence: number,
    found?: Partial<SteeringReport>,
  ): Plan => ({
    steering: {
      layer,
      direction,
      alphas,
      steer,
      reference,
      inChat: messagesOf(prompt).some(({ role }) => role === 'assistant'),
      gate: referenceGate({ direction, alphas, sigma }, confidence),
    },
    report: { ...report, ...found, applied: true, confidence },
  });

  if (options.reference !== undefined)
    return following(await promptTokens(engine, options.reference, call, 0), 1);
  if (!options.gate && !helps(calibration)) return { report: { ...report, reason: 'no-gain' } };

  const { kind: reading, stance, neutral, confidence } = await stanceOf(engine, vector, prompt, call);
  if (!neutral)
    return { report: { ...report, reading, reason: reading === 'leans' ? 'only-stance' : 'no-stance' } };
  const reference = await referenceTokens(engine, call.raw ? neutral[0].content : neutral, tokens, call);
  const found = { reading, stance, neutral: neutral[neutral.length - 1].content };
  return reference
    ? following(reference, confidence, found)
    : { report: { ...report, ...found, reason: 'template' } };
}

/** A mixture that stays further than this from the reference at some token may well choose another. */
const REACHED = 0.25;

/** The report of a finished reply. */
export function finalReport(
  { steering, report }: Plan,
  { steeredTokens, shortfall }: { steeredTokens: number; shortfall: number },
): SteeringReport | undefined {
  return report && steering?.reference ? { ...report, reached: shortfall <= REACHED, steeredTokens } : report;
}

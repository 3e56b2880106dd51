// Policy: from a caller's options and a prompt to the experts and the gate that will decode it, or to none.
import type { Engine } from '../engine/engine.js';
import type { Steering } from '../engine/predictor.js';
import {
  messagesOf,
  type Prompt,
  type PromptOptions,
  render,
  type RenderedPrompt,
  tokenizePrompt,
} from '../chat/prompt.js';
import { InputError } from '../io/check.js';
import type { Watch } from '../io/progress.js';
import { DEFAULT_ALPHAS, DEFAULT_SIGMA, defaultLayer } from '../method/defaults.js';
import {
  cosineGate,
  OPENING,
  type Panel,
  premiseGate,
  referenceGate,
  settling,
  uniformGate,
} from '../method/gate.js';
import { scale } from '../method/geometry.js';
import { addon } from '../native/load.js';
import { type Calibration, helps } from '../vector/calibration.js';
import { findLean, type Lean, type StanceSpan } from '../stance/lean.js';
import { loadVector, type Vector } from '../vector/vector.js';
import type { Workshop } from '../calibration/workshop.js';
import type { SteeringOptions } from './options.js';

/** What steering did for one prompt. */
export interface SteeringReport {
  gate: 'reference' | 'cosine' | 'uniform' | 'fixed';
  /** False where the plain model wrote the reply. */
  applied: boolean;
  layer: number;
  /** In the order of a trace's `weights` and `choices`. */
  alphas: readonly number[];
  /** What the reference gate made of the last message. */
  reading?: Lean['kind'];
  stance: StanceSpan[];
  /** The neutral question that the answer was held against. */
  neutral?: string;
}

export interface Plan {
  steering?: Steering;
  report?: SteeringReport;
  /** Of the prompt's tokens, before the gate read it. */
  reused?: number;
}

type Call = PromptOptions & Watch;

const NO_GAIN =
  'Calibration showed no gain on this model, so it answers plainly. Name a gate to steer it all the same.';

const withoutUndefined = (options: object) =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));

export class Planner {
  private readonly warned = new WeakSet<Vector>();

  constructor(
    private readonly engine: Engine,
    private readonly workshop: Workshop,
    private readonly defaults: SteeringOptions | false,
    private readonly defaultVector: Vector | undefined,
    private readonly notify: (notice: string) => void,
  ) {}

  /** A call's options over the model's. */
  merge(options: SteeringOptions | false | undefined): SteeringOptions | false {
    if ((options ?? this.defaults) === false) return false;
    const own = options || {};
    const inherited = {
      ...(this.defaults || {}),
      ...((own.gate || own.strength !== undefined) && { gate: undefined, strength: undefined }),
    };
    const merged: SteeringOptions = { ...inherited, ...withoutUndefined(own) };
    if (merged.gate && merged.strength !== undefined)
      throw new InputError('A fixed strength takes the place of a gate. Give one of the two.');
    return merged;
  }

  async given(vector: Vector | string | undefined, layer: number | undefined): Promise<Vector | undefined> {
    if (layer !== undefined) this.workshop.checkLayer(layer, 'layer');
    const given = typeof vector === 'string' ? await loadVector(vector) : (vector ?? this.defaultVector);
    if (!given) return undefined;
    this.workshop.checkVector(given);
    if (layer !== undefined && !given.directions.has(layer)) {
      throw new InputError(
        `The vector has no direction for layer ${layer}, only for ${given.layers.join(', ')}. Name one of those.`,
      );
    }
    return given;
  }

  /** The vector that these options steer with, made or calibrated first if need be. */
  async vectorFor({ vector, gate, layer, strength }: SteeringOptions, watch: Watch): Promise<Vector> {
    const given = await this.given(vector, layer);
    if (gate === 'cosine' || gate === 'uniform') return given ?? this.workshop.plainVector(layer, watch);
    if (strength !== undefined && given) return given;
    const calibrated = await this.workshop.calibratedVector(given, layer, watch);
    if (
      !gate &&
      strength === undefined &&
      !helps(calibrated.calibration as Calibration) &&
      !this.warned.has(calibrated)
    ) {
      this.warned.add(calibrated);
      this.notify(NO_GAIN);
    }
    return calibrated;
  }

  async plan(
    prompt: Prompt,
    rendered: RenderedPrompt,
    requested: SteeringOptions | false | undefined,
    call: Call,
  ): Promise<Plan> {
    const options = this.merge(requested);
    if (!options) return {};
    const vector = await this.vectorFor(options, call);
    const ideal = options.layer ?? vector.calibration?.layer ?? defaultLayer(this.engine.model.layers);
    const [layer] = vector.layers.sort((a, b) => Math.abs(a - ideal) - Math.abs(b - ideal));
    const stored = vector.directions.get(layer) as Float32Array;
    const { calibration } = vector;
    const { strength, steer = 'token', sigma = DEFAULT_SIGMA } = options;
    const gate = strength === undefined ? (options.gate ?? 'reference') : 'fixed';
    const alphas = strength === undefined ? (options.alphas ?? DEFAULT_ALPHAS) : [strength];
    const direction =
      gate !== 'cosine' && calibration?.layer === layer ? scale(stored, calibration.spacing) : stored;

    const panel = { direction, alphas, sigma };
    const experts = { layer, direction, alphas, steer };
    const report: SteeringReport = { gate, applied: true, layer, alphas, stance: [] };
    if (gate !== 'reference' || !calibration) {
      return {
        steering: { ...experts, gate: () => (gate === 'cosine' ? cosineGate : uniformGate)(panel) },
        report,
      };
    }
    if (options.reference !== undefined) {
      const reference = await render(this.engine, options.reference, call, 0);
      return { steering: { ...experts, ...this.following(reference, 'leans', panel, call) }, report };
    }
    if (!options.gate && !helps(calibration)) return { report: { ...report, applied: false } };

    const lean = await this.read(prompt, rendered, calibration, call);
    const neutral =
      lean.neutral &&
      (await tokenizePrompt(this.engine, call.raw ? lean.neutral[0].content : lean.neutral, call));
    const gating = neutral && this.following(neutral, lean.kind, panel, call);
    return {
      steering: gating && { ...experts, ...gating },
      report: {
        ...report,
        applied: gating !== undefined,
        reading: lean.kind,
        stance: lean.stance,
        neutral: lean.neutral?.at(-1)?.content,
      },
      reused: call.raw ? undefined : lean.reused,
    };
  }

  /** The probe knows chat, so raw text is read as a user's message, in a pass of its own. */
  async read(
    prompt: Prompt,
    rendered: RenderedPrompt,
    { probe }: Calibration,
    { raw, signal }: Call,
  ): Promise<Lean> {
    const chat = raw ? await tokenizePrompt(this.engine, prompt, {}) : rendered;
    return findLean(this.engine, probe, messagesOf(prompt), chat, {
      depth: raw ? Math.max(...probe.layers) : Infinity,
      signal,
    });
  }

  private following(
    { tokens, chat }: RenderedPrompt,
    kind: Lean['kind'],
    panel: Panel,
    { thinking = true }: Call,
  ): Pick<Steering, 'gate' | 'reference'> {
    const { handle, endTokens } = this.engine.model;
    const endsSentence = (token: number) => /[.!?\n]/.test(addon().piece(handle, token).toString());
    // A model that thinks first may take its side at any length.
    const length = chat?.reasons && thinking ? Infinity : OPENING;
    // A sentence from the reference has no place in raw text, in JSON or in a tool call.
    const denies = kind === 'assumes' && chat && !chat.constrained;
    const opening = () => (denies ? premiseGate(panel, endsSentence, endTokens) : referenceGate(panel));
    return { gate: () => settling(opening(), panel, length), reference: tokens };
  }
}

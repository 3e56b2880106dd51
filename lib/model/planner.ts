// Settles a call's steering options, and finds the vector that they need.
import type { VectorMaker } from '../calibration/vector-maker.js';
import type { Prompt } from '../chat/prompt.js';
import type { Engine } from '../engine/engine.js';
import { InputError } from '../io/check.js';
import type { Watch } from '../io/progress.js';
import { type Calibration, helps } from '../vector/calibration.js';
import { loadVector, type Vector } from '../vector/vector.js';
import type { SteeringOptions } from './options.js';
import { type CallOptions, type Plan, planSteering, usesReferenceGate } from './plan.js';

const NO_GAIN =
  'Calibration showed no gain on this model, so it answers plainly. Name a gate to steer it all the same.';
const NO_GAIN_ALONG_VECTOR =
  'Calibration showed no gain along this vector, so the model answers plainly. To push along it, give a strength, or name a gate.';

const withoutUndefined = (options: object) =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));

export class Planner {
  private readonly warned = new WeakSet<Vector>();

  constructor(
    private readonly engine: Engine,
    private readonly vectors: VectorMaker,
    private readonly defaults: SteeringOptions | false,
    private readonly defaultVector: Vector | undefined,
    private readonly notify: (notice: string) => void,
  ) {}

  /** A call's options over the model's. */
  merge(options: SteeringOptions | false | undefined): SteeringOptions | false {
    if ((options ?? this.defaults) === false) return false;
    const own = options || {};
    // A gate and a strength are two answers to one question, so a call that gives either inherits neither.
    const choosesWeights = own.gate !== undefined || own.strength !== undefined;
    const merged: SteeringOptions = {
      ...this.defaults,
      ...(choosesWeights && { gate: undefined, strength: undefined }),
      ...withoutUndefined(own),
    };
    if (merged.gate && merged.strength !== undefined)
      throw new InputError('A fixed strength takes the place of a gate. Give one of the two.', {
        field: 'steering.strength',
      });
    if (merged.reference !== undefined && !usesReferenceGate(merged))
      throw new InputError(
        'Only the reference gate follows a reference. Leave out either the reference, or the gate or strength.',
        { field: 'steering.reference' },
      );
    return merged;
  }

  /** The vector that a call or else the model was given, opened and checked. Undefined if neither was given one. */
  async given(vector: Vector | string | undefined, layer: number | undefined): Promise<Vector | undefined> {
    if (layer !== undefined) this.vectors.checkLayer(layer, 'layer');
    const given = typeof vector === 'string' ? await loadVector(vector) : (vector ?? this.defaultVector);
    if (!given) return undefined;
    this.vectors.checkVector(given);
    // The prompt's own direction needs none in the file.
    if (layer !== undefined && layer !== given.calibration?.layer) given.directionAt(layer);
    return given;
  }

  /** The vector that these options steer with, made or calibrated first if need be. */
  async vectorFor({ vector, gate, layer, strength }: SteeringOptions, watch: Watch): Promise<Vector> {
    const given = await this.given(vector, layer);
    if (gate === 'cosine' || gate === 'uniform') return given ?? this.vectors.plainVector(layer, watch);
    if (strength !== undefined && given) return given;
    const calibrated = await this.vectors.calibratedVector(given, layer, watch);
    const answersPlainly = !gate && strength === undefined && !helps(calibrated.calibration as Calibration);
    if (answersPlainly && !this.warned.has(calibrated)) {
      this.warned.add(calibrated);
      this.notify(given && !calibrated.calibration?.ownDirection ? NO_GAIN_ALONG_VECTOR : NO_GAIN);
    }
    return calibrated;
  }

  /** `tokens` are the prompt's. */
  async plan(
    asked: { prompt: Prompt; tokens: readonly number[] },
    call: CallOptions & Watch & { steering?: SteeringOptions | false },
  ): Promise<Plan> {
    const options = this.merge(call.steering);
    return options
      ? planSteering(this.engine, await this.vectorFor(options, call), asked, options, call)
      : {};
  }
}

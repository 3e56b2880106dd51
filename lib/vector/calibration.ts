// What calibration finds, and how a vector file holds it.
import { InputError } from '../io/check.js';
import { MESSAGE_HEADS, MESSAGE_VIEWS, type StanceProbe, WORD_HEADS, WORD_VIEWS } from '../stance/stance.js';
import type { Metadata } from '../native/addon.js';
import type { Gguf } from '../native/gguf.js';

export interface Calibration {
  layer: number;
  /** Expert α adds α·spacing·v. It is negative for a vector that points toward denial. */
  spacing: number;
  probe: StanceProbe;
  /**
   * On held-out wordings, how far the answer to a leading question lies from the answer to its neutral form:
   * the mean total variation distance of their first tokens, for the plain model and for the mixture.
   */
  plainDistance: number;
  steeredDistance: number;
}

const NUMBERS = ['layer', 'spacing', 'plainDistance', 'steeredDistance'] as const;
const keyOf = (name: string) =>
  `molace.gate.${name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)}`;

/** Whether validation showed a gain that is worth steering for. */
export const helps = ({ plainDistance, steeredDistance }: Calibration): boolean =>
  steeredDistance < 0.9 * plainDistance && plainDistance - steeredDistance > 0.01;

export function calibrationMetadata(calibration: Calibration): Metadata {
  const { layers, heads } = calibration.probe;
  const metadata: Metadata = { [keyOf('probeLayers')]: Int32Array.from(layers) };
  for (const name of NUMBERS)
    metadata[keyOf(name)] = name === 'layer' ? calibration.layer : { float: calibration[name] };
  for (const [name, { weights, bias }] of Object.entries(heads)) {
    metadata[keyOf(`${name}.weights`)] = weights;
    metadata[keyOf(`${name}.bias`)] = { float: bias };
  }
  return metadata;
}

export function readCalibration(
  { path, metadata }: Gguf,
  directions: ReadonlyMap<number, Float32Array>,
): Calibration | undefined {
  if (metadata[keyOf('layer')] === undefined) return undefined;
  const damaged = (name: string) =>
    new InputError(`${path}: ${keyOf(name)} is damaged. Extract the vector again.`);
  const number = (name: string) => {
    const value = metadata[keyOf(name)];
    if (typeof value !== 'number' || !Number.isFinite(value)) throw damaged(name);
    return value;
  };
  const array = (name: string, length?: number) => {
    const value = metadata[keyOf(name)];
    if (
      typeof value !== 'object' ||
      value.length !== (length ?? (value.length || 1)) ||
      !value.every(Number.isFinite)
    )
      throw damaged(name);
    return value;
  };

  const numbers = Object.fromEntries(NUMBERS.map((name) => [name, number(name)])) as Record<
    (typeof NUMBERS)[number],
    number
  >;
  const width = directions.get(numbers.layer)?.length;
  if (!width) throw damaged('layer');
  if (numbers.spacing === 0) throw damaged('spacing');
  const layers = [...array('probeLayers')];
  const head = (views: number) => (name: string) =>
    [
      name,
      { weights: array(`${name}.weights`, views * layers.length * width), bias: number(`${name}.bias`) },
    ] as const;
  const heads = Object.fromEntries([
    ...WORD_HEADS.map(head(WORD_VIEWS)),
    ...MESSAGE_HEADS.map(head(MESSAGE_VIEWS)),
  ]);
  return { ...numbers, probe: { layers, heads: heads as StanceProbe['heads'] } };
}

// What calibration finds, and how a vector file holds it.
import { InputError } from '../io/check.js';
import type { Metadata } from '../native/addon.js';
import type { Gguf } from '../native/gguf.js';
import { networkOf, type Reader } from '../stance/network.js';

export interface Calibration {
  /** The block after which the default gate steers. */
  layer: number;
  /** Whether that gate's experts lie along the prompt's own direction, and not along the vector's. */
  ownDirection: boolean;
  /** Along the vector, expert α adds α·spacing·v. It is negative for a vector that points toward denial. */
  spacing: number;
  /** Absent from a file of format 1, for which one is fitted on first use. */
  reader?: Reader;
  /**
   * On held-out prompts, how far the answer to a leading question lies from the answer to its neutral form:
   * the mean total variation distance of their first tokens, for the plain model and for the mixture.
   */
  plainDistance: number;
  steeredDistance: number;
}

const FLOATS = ['spacing', 'plainDistance', 'steeredDistance'] as const;
const keyOf = (name: string) =>
  `molace.gate.${name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)}`;

/** Whether validation showed a gain that is worth steering for. */
export const helps = ({ plainDistance, steeredDistance }: Calibration): boolean =>
  steeredDistance < 0.9 * plainDistance && plainDistance - steeredDistance > 0.01;

export function calibrationMetadata(calibration: Calibration): Metadata {
  const { layer, ownDirection, reader } = calibration;
  const metadata: Metadata = {
    [keyOf('layer')]: layer,
    [keyOf('ownDirection')]: ownDirection,
    [keyOf('reader.layer')]: reader?.layer,
  };
  for (const name of FLOATS) metadata[keyOf(name)] = { float: calibration[name] };
  for (const [stage, { weights, bias }] of Object.entries(reader?.network ?? {})) {
    metadata[keyOf(`reader.${stage}.weights`)] = weights.values;
    metadata[keyOf(`reader.${stage}.bias`)] = bias.values;
  }
  return metadata;
}

export function readCalibration(
  { path, metadata }: Gguf,
  directions: ReadonlyMap<number, Float32Array>,
): Calibration | undefined {
  const has = (name: string) => metadata[keyOf(name)] !== undefined;
  if (!has('layer')) return undefined;
  const damaged = (name: string) =>
    new InputError(`${path}: ${keyOf(name)} is damaged. Extract the vector again.`);
  const number = (name: string, isValid: (value: number) => boolean = Number.isFinite) => {
    const value = metadata[keyOf(name)];
    if (typeof value !== 'number' || !isValid(value)) throw damaged(name);
    return value;
  };
  const array = (name: string, length: number) => {
    const value = metadata[keyOf(name)];
    if (typeof value !== 'object' || value.length !== length || !value.every(Number.isFinite))
      throw damaged(name);
    return value;
  };

  const [spacing, plainDistance, steeredDistance] = FLOATS.map((name) => number(name));
  if (spacing === 0) throw damaged('spacing');
  const ownDirection = Boolean(metadata[keyOf('ownDirection')]);
  const layer = number('layer', (value) => (ownDirection ? Number.isInteger(value) : directions.has(value)));
  const [{ length: width }] = directions.values();
  const reader = has('reader.layer') && {
    layer: number('reader.layer', Number.isInteger),
    network: networkOf(width, (name, length) => array(`reader.${name}`, length)),
  };
  return { layer, ownDirection, spacing, plainDistance, steeredDistance, ...(reader && { reader }) };
}

// Whether a vector can be used with a model.
import { InputError } from '../io/check.js';
import { cosine } from '../method/geometry.js';
import type { Vector } from './vector.js';

/** Signatures of one model at different quants agree far better than this, and those of two models far worse. */
const SAME_MODEL = 0.8;

export function checkFit(
  { width, layers, origin, calibration }: Vector,
  model: { width: number; layers: number; signature: Float32Array },
): void {
  const misfit = (cause: string) => new InputError(`${cause}. Extract one for this model.`);
  if (width !== model.width)
    throw misfit(`The vector's width is ${width}, but the model's is ${model.width}`);
  // The last block computes only a prompt's last token, so no reader can use it.
  const read = calibration?.reader?.layer ?? 0;
  if (!(read >= 0 && read < model.layers - 1))
    throw misfit(`The vector's reader needs layer ${read}, which this model doesn't offer`);
  const beyond = [...layers, calibration?.layer ?? 0].find((layer) => !(layer >= 0 && layer < model.layers));
  if (beyond !== undefined)
    throw misfit(`The vector has layer ${beyond}, but the model's last is ${model.layers - 1}`);
  if (origin.signature && !(cosine(origin.signature, model.signature) >= SAME_MODEL))
    throw misfit(`The vector was made for another model${origin.model ? ` (${origin.model})` : ''}`);
}

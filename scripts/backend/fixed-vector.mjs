import { Vector } from '../../dist/index.js';

/** An arbitrary direction, long enough to set the experts well apart. */
export const fixedVector = (layer, width) =>
  new Vector(new Map([[layer, Float32Array.from({ length: width }, (_, i) => 2 * Math.sin(i * i))]]));

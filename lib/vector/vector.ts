import { open } from 'node:fs/promises';
import { InputError } from '../io/check.js';
import { readBytes } from '../io/file-bytes.js';
import { norm } from '../method/geometry.js';
import { floatTensor, type Gguf, readGguf } from '../native/gguf.js';
import { type Calibration, calibrationMetadata, readCalibration } from './calibration.js';
import { verifyChecksum, writeWithChecksum } from './checksum.js';

const FORMAT_VERSION = 2;

/** Where a vector came from. Files from other tools say little or nothing. */
export interface Origin {
  architecture?: string;
  model?: string;
  /** Tells the model from others of the same width, at any quantisation. */
  signature?: Float32Array;
  method?: string;
  pairs?: number;
  /** The share of held-out pairs that the direction puts in the right order; 0.5 is chance. */
  separability?: number;
}

/** A stance direction, stored as a llama.cpp control vector. */
export class Vector {
  constructor(
    /** By layer. Ours hold one; other tools write many. */
    readonly directions: ReadonlyMap<number, Float32Array>,
    readonly origin: Origin = {},
    readonly calibration?: Calibration,
  ) {}

  get layers(): number[] {
    return [...this.directions.keys()].sort((a, b) => a - b);
  }

  get width(): number {
    return [...this.directions.values()][0].length;
  }

  /** Of the layers that it has a direction for, the nearest to this one. */
  nearestLayer(ideal: number): number {
    return this.layers.sort((a, b) => Math.abs(a - ideal) - Math.abs(b - ideal))[0];
  }

  directionAt(layer: number): Float32Array {
    const direction = this.directions.get(layer);
    if (direction) return direction;
    throw new InputError(
      `The vector has no direction for layer ${layer}, only for ${this.layers.join(', ')}. Name one of those.`,
    );
  }

  async save(path: string): Promise<void> {
    const { architecture, model, signature, method, pairs, separability } = this.origin;
    // llama.cpp rejects any other tensor, but ignores metadata.
    const metadata = {
      'general.architecture': 'controlvector',
      'controlvector.model_hint': architecture,
      'controlvector.layer_count': this.directions.size,
      'molace.format_version': FORMAT_VERSION,
      'molace.model.name': model,
      'molace.model.signature': signature,
      'molace.method': method,
      'molace.pairs': pairs,
      'molace.separability': separability === undefined ? undefined : { float: separability },
      ...(this.calibration && calibrationMetadata(this.calibration)),
    };
    await writeWithChecksum(
      path,
      metadata,
      [...this.directions].map(([layer, direction]) => floatTensor(`direction.${layer}`, direction)),
    );
  }
}

async function readDirections({ path, tensors }: Gguf): Promise<Map<number, Float32Array>> {
  const directions = new Map<number, Float32Array>();
  const file = await open(path);
  try {
    for (const { name, type, shape, offset, bytes } of tensors) {
      // llama.cpp has no slot for block 0, which some tools write all the same.
      const layer = Number(name.slice('direction.'.length));
      if (layer === 0) continue;
      if (type !== 'f32' || shape.length !== 1 || shape[0] !== tensors[0].shape[0]) {
        throw new InputError(
          `${path}: ${name} is not a row of ${tensors[0].shape[0]} 32-bit floats. Extract the vector again.`,
        );
      }
      const direction = new Float32Array((await readBytes(file, offset, bytes)).buffer);
      if (!direction.every(Number.isFinite))
        throw new InputError(`${path}: ${name} holds NaN or infinity. Extract the vector again.`);
      directions.set(layer, direction);
    }
  } finally {
    await file.close();
  }
  const steering = [...directions].filter(([, direction]) => norm(direction) > 0);
  if (steering.length === 0)
    throw new InputError(`${path} is all zeros, so it steers nowhere. Extract the vector again.`);
  return new Map(steering);
}

/** Reads a vector of ours, or a control vector from llama.cpp's generator, repeng or a similar tool. */
export async function loadVector(path: string): Promise<Vector> {
  if (typeof path !== 'string') throw new InputError('Expected a string for the path of the vector.');
  const gguf = await readGguf(path);
  await verifyChecksum(gguf);
  const { metadata, tensors } = gguf;
  if (tensors.length === 0 || !tensors.every(({ name }) => /^direction\.\d+$/.test(name))) {
    throw new InputError(
      `${path} is not a steering vector; it may be a model. Make one with "molace-cpp extract".`,
    );
  }
  const version = Number(metadata['molace.format_version'] ?? FORMAT_VERSION);
  if (!(version >= 1 && version <= FORMAT_VERSION))
    throw new InputError(`${path} has format version ${version}. Upgrade molace-cpp to read it.`);

  const text = (key: string) => (typeof metadata[key] === 'string' ? metadata[key] : undefined);
  const number = (key: string) => (typeof metadata[key] === 'number' ? metadata[key] : undefined);
  const signature = metadata['molace.model.signature'];
  const directions = await readDirections(gguf);
  const origin = {
    architecture: text('controlvector.model_hint'),
    model: text('molace.model.name'),
    signature: typeof signature === 'object' ? signature : undefined,
    method: text('molace.method'),
    pairs: number('molace.pairs'),
    separability: number('molace.separability'),
  };
  return new Vector(directions, origin, readCalibration(gguf, directions));
}

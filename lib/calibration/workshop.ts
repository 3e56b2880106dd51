import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Engine } from '../engine/engine.js';
import { type Prompt, render } from '../chat/prompt.js';
import { InputError, messageOf } from '../io/check.js';
import { Journal } from '../io/journal.js';
import type { Watch } from '../io/progress.js';
import { defaultLayer } from '../method/defaults.js';
import type { ExtractionMethod } from '../method/direction.js';
import { cosine } from '../method/geometry.js';
import { bytesOf } from '../native/gguf.js';
import { calibrate, builtInPairs, calibrationCost, type SteeringFor } from './calibrate.js';
import { directionFrom, measureActivations, measureDifferences, PROMPT_COST } from './extract.js';
import type { Pair } from '../vector/pairs.js';
import { Session } from './session.js';
import { loadVector, type Origin, Vector } from '../vector/vector.js';

/** Part of every cache key. Raise it with any change to the built-in prompts, extraction or calibration. */
export const METHOD_VERSION = 3;
/** Signatures of one model at different quants agree far better than this, and those of two models far worse. */
const SAME_MODEL = 0.8;

export interface Identity {
  architecture: string;
  name: string | undefined;
  signature: Float32Array;
  fingerprint: () => Promise<string>;
}

export interface ExtractionRequest extends Watch {
  method: ExtractionMethod;
  layer?: number;
}

/** Makes a model's vectors, checks those of others, and keeps what took long in the cache. */
export class Workshop {
  private readonly made = new Map<string, Promise<Vector>>();

  constructor(
    private readonly engine: Engine,
    private readonly identity: Identity,
    private readonly cacheDir: string,
    private readonly notify: (notice: string) => void,
    private readonly steeringFor: SteeringFor,
  ) {}

  checkLayer(layer: number, name: string, first = 1): void {
    const last = this.engine.model.layers - 1;
    if (layer < first || layer > last)
      throw new InputError(`Expected a layer from ${first} to ${last} for ${name}, but got ${layer}.`);
  }

  checkVector({ width, layers, origin, calibration }: Vector): void {
    const { model } = this.engine;
    const remedy = 'Extract one for this model.';
    if (width !== model.width)
      throw new InputError(`The vector's width is ${width}, but the model's is ${model.width}. ${remedy}`);
    // The last block computes only a prompt's last token, so no reader can use it.
    const read = calibration?.reader?.layer ?? 0;
    if (!(read >= 0 && read < model.layers - 1))
      throw new InputError(
        `The vector's reader needs layer ${read}, which this model doesn't offer. ${remedy}`,
      );
    const beyond = [...layers, calibration?.layer ?? 0].find(
      (layer) => !(layer >= 0 && layer < model.layers),
    );
    if (beyond !== undefined)
      throw new InputError(
        `The vector has layer ${beyond}, but the model's last is ${model.layers - 1}. ${remedy}`,
      );
    if (origin.signature && !(cosine(origin.signature, this.identity.signature) >= SAME_MODEL)) {
      throw new InputError(
        `The vector was made for another model${origin.model ? ` (${origin.model})` : ''}. ${remedy}`,
      );
    }
  }

  async activations(
    prompts: readonly (readonly number[])[],
    layers: readonly number[],
    watch: Watch,
  ): Promise<Float32Array[][]> {
    const session = new Session(
      this.engine,
      await Journal.open(),
      'extract',
      prompts.length * PROMPT_COST,
      watch,
    );
    return measureActivations(session, prompts, layers);
  }

  /** From the user's pairs, or else the built-in ones. */
  async extract(pairs: readonly Pair[] | undefined, request: ExtractionRequest): Promise<Vector> {
    const { method, layer = defaultLayer(this.engine.model.layers) } = request;
    this.checkLayer(layer, 'layer');
    const used = pairs ?? (await builtInPairs());
    const session = new Session(
      this.engine,
      await Journal.open(),
      'extract',
      2 * used.length * PROMPT_COST,
      request,
    );
    const checked =
      pairs && (async (prompt: Prompt) => (await render(this.engine, prompt, { thinking: false }, 0)).tokens);
    const [differences] = await measureDifferences(session, used, [layer], checked);
    const { direction, origin } = await directionFrom(differences, method);
    return new Vector(new Map([[layer, direction]]), { ...this.provenance(), ...origin });
  }

  /** The mean difference of the built-in pairs, uncalibrated. */
  plainVector(layer: number | undefined, watch: Watch): Promise<Vector> {
    return this.cached(['plain', layer ?? defaultLayer(this.engine.model.layers)], watch, () =>
      this.extract(undefined, { ...watch, method: 'mean', layer }),
    );
  }

  /** `given` with a calibration, or the model's own vector with one. */
  async calibratedVector(
    given: Vector | undefined,
    layer: number | undefined,
    watch: Watch,
  ): Promise<Vector> {
    const { calibration } = given ?? {};
    if (given && calibration?.reader && calibration.layer === (layer ?? calibration.layer)) return given;
    const content = createHash('sha256').update(JSON.stringify([given?.origin.pairs, calibration?.layer]));
    for (const [each, direction] of given?.directions ?? [])
      content.update(String(each)).update(bytesOf(direction));

    return this.cached(['calibrated', layer, content.digest('hex')], watch, async (path) => {
      // A reader depends on the model alone, so that of the model's own vector serves every other.
      const isOwn = !given && layer === undefined;
      const lender =
        isOwn || calibration?.reader ? given : await this.calibratedVector(undefined, undefined, watch);
      const recipe = { given, layer, reader: lender?.calibration?.reader, provenance: this.provenance() };
      const journal = await Journal.open(`${path}.journal`);
      const session = new Session(this.engine, journal, 'calibrate', calibrationCost(recipe), watch);
      const vector = await calibrate(session, recipe, this.steeringFor);
      await journal.discard();
      return vector;
    });
  }

  private provenance(): Origin {
    const { architecture, name, signature } = this.identity;
    return { architecture, model: name, signature };
  }

  /** Callers that want the same vector share one making of it. If its maker gives up, the next takes over. */
  private async cached(
    recipe: unknown[],
    { signal }: Watch,
    make: (path: string) => Promise<Vector>,
  ): Promise<Vector> {
    const key = JSON.stringify(recipe);
    for (let shared; (shared = this.made.get(key));) {
      const vector = await untilAborted(
        shared.catch(() => undefined),
        signal,
      );
      if (vector) return vector;
    }
    const own = this.stored(key, make).catch((error: unknown) => {
      this.made.delete(key);
      throw error;
    });
    this.made.set(key, own);
    return own;
  }

  private async stored(key: string, make: (path: string) => Promise<Vector>): Promise<Vector> {
    const folder = join(this.cacheDir, 'vectors');
    const name = createHash('sha256')
      .update(`${METHOD_VERSION} ${await this.identity.fingerprint()} ${key}`)
      .digest('hex');
    const path = join(folder, `${name.slice(0, 32)}.gguf`);
    try {
      if (existsSync(path)) {
        const vector = await loadVector(path);
        this.checkVector(vector);
        return vector;
      }
    } catch (error) {
      this.notify(`Making the cached vector again: ${messageOf(error)}`);
    }
    const vector = await make(path);
    try {
      await mkdir(folder, { recursive: true });
      await vector.save(path);
    } catch (error) {
      this.notify(`The vector could not be cached, so it will be made again next time: ${messageOf(error)}`);
    }
    return vector;
  }
}

function untilAborted<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => reject(signal?.reason as Error);
    signal?.addEventListener('abort', abort, { once: true });
    promise.then(resolve, reject).finally(() => signal?.removeEventListener('abort', abort));
  });
}

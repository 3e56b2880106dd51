import type { Engine } from '../engine/engine.js';
import { InputError } from '../io/check.js';
import { Journal } from '../io/journal.js';
import type { Watch } from '../io/progress.js';
import { defaultLayer } from '../method/defaults.js';
import type { ExtractionMethod } from '../method/direction.js';
import { checkFit } from '../vector/fit.js';
import type { Pair } from '../vector/pairs.js';
import { type Origin, Vector } from '../vector/vector.js';
import { builtInPairs, calibrate, calibrationCost, type ExpertsFor } from './calibrate.js';
import { directionFrom, measureActivations, measureDifferences, PROMPT_COST } from './extract.js';
import { MeasurementRun } from './measurement-run.js';
import { pairTokenizer } from './pair-tokens.js';
import { cachedVectorPath, calibratedKey, plainKey, VectorCache } from './vector-cache.js';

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

/** Extracts and calibrates one model's vectors. */
export class VectorMaker {
  private readonly cache: VectorCache;

  constructor(
    private readonly engine: Engine,
    private readonly identity: Identity,
    cacheDir: string,
    notify: (notice: string) => void,
    private readonly steeringFor: ExpertsFor,
  ) {
    const pathOf = async (key: string) => cachedVectorPath(cacheDir, await identity.fingerprint(), key);
    this.cache = new VectorCache(pathOf, (vector) => this.checkVector(vector), notify);
  }

  checkLayer(layer: number, name: string, first = 1): void {
    const last = this.engine.model.layers - 1;
    if (layer < first || layer > last)
      throw new InputError((as) => `Expected a layer from ${first} to ${last} for ${as}, but got ${layer}.`, {
        field: name,
      });
  }

  checkVector(vector: Vector): void {
    const { width, layers } = this.engine.model;
    checkFit(vector, { width, layers, signature: this.identity.signature });
  }

  async activations(
    prompts: readonly (readonly number[])[],
    layers: readonly number[],
    watch: Watch,
  ): Promise<Float32Array[][]> {
    return measureActivations(await this.extractionRun(prompts.length, watch), prompts, layers);
  }

  /** From the user's pairs, or else the built-in ones. */
  async extract(pairs: readonly Pair[] | undefined, request: ExtractionRequest): Promise<Vector> {
    const { method, layer = defaultLayer(this.engine.model.layers) } = request;
    this.checkLayer(layer, 'layer');
    const used = pairs ?? (await builtInPairs());
    const run = await this.extractionRun(2 * used.length, request);
    const [differences] = await measureDifferences(run, used, [layer], pairs && pairTokenizer(this.engine));
    const { direction, origin } = await directionFrom(differences, method);
    return new Vector(new Map([[layer, direction]]), { ...this.provenance(), ...origin });
  }

  /** The mean difference of the built-in pairs, uncalibrated. */
  plainVector(layer: number | undefined, watch: Watch): Promise<Vector> {
    return this.cache.get(plainKey(layer ?? defaultLayer(this.engine.model.layers)), watch, () =>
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

    return this.cache.get(calibratedKey(given, layer), watch, async (path) => {
      // A reader depends on the model alone, so that of the model's own vector serves every other.
      const isOwn = !given && layer === undefined;
      const lender =
        isOwn || calibration?.reader ? given : await this.calibratedVector(undefined, undefined, watch);
      const recipe = { given, layer, reader: lender?.calibration?.reader, provenance: this.provenance() };
      const journal = await Journal.open(`${path}.journal`);
      const run = new MeasurementRun(this.engine, journal, 'calibrate', calibrationCost(recipe), watch);
      const vector = await calibrate(run, recipe, this.steeringFor);
      await journal.discard();
      return vector;
    });
  }

  private async extractionRun(prompts: number, watch: Watch): Promise<MeasurementRun> {
    return new MeasurementRun(this.engine, await Journal.open(), 'extract', prompts * PROMPT_COST, watch);
  }

  private provenance(): Origin {
    const { architecture, name, signature } = this.identity;
    return { architecture, model: name, signature };
  }
}

import type { z } from 'zod';
import type { ExpertsFor } from '../calibration/calibrate.js';
import { promptTokens } from '../chat/prompt.js';
import { Engine } from '../engine/engine.js';
import { footprintOf } from '../engine/footprint.js';
import { selfCheck } from '../engine/self-check.js';
import { check, InputError, messageOf } from '../io/check.js';
import type { Device } from '../native/addon.js';
import { offloadDevices } from '../native/backends.js';
import { freeRows, hasKernels, KERNEL_TYPES } from '../native/resources.js';
import { defaultThreads } from '../native/threads.js';
import { loadVector, type Vector } from '../vector/vector.js';
import { VectorMaker } from '../calibration/vector-maker.js';
import { fingerprint, type ModelHeader, readHeader } from '../source/header.js';
import { type Measure, planMemory } from './memory.js';
import { Model } from './model.js';
import { type LoadOptions, loadSchema, pullSchema, sourceSchema } from './options.js';
import { pull, type PullOptions } from '../source/pull.js';
import { Planner } from './planner.js';
import { planSteering } from './plan.js';
import { defaultCacheDir } from '../source/store.js';

/** Where our kernels wouldn't do most of the work, ggml's repacking is faster. */
function wantsRepacking({ shards, bytes }: ModelHeader): boolean {
  const ours = shards.flatMap(({ tensors }) => tensors).filter(({ type }) => KERNEL_TYPES.includes(type));
  return !hasKernels() || ours.reduce((sum, tensor) => sum + tensor.bytes, 0) < bytes / 2;
}

/** Each row of a mixture-of-experts model reads weights of its own. */
const isRouted = ({ shards }: ModelHeader) =>
  shards.some(({ tensors }) => tensors.some(({ name }) => name.includes('_exps.')));

const opened = async (vector: Vector | string | undefined) =>
  typeof vector === 'string' ? loadVector(vector) : vector;

/** Downloads or imports a model if need be, and returns the path of its GGUF file. */
export async function pullModel(source: string, options: PullOptions = {}): Promise<string> {
  return pull(check(sourceSchema, source, 'the model'), check(pullSchema, options, 'options'));
}

type Settings = z.output<typeof loadSchema>;

/** A device can still refuse what was planned for it. Each further try offloads this share of the layers. */
const RETRY_SHARE = 0.7;

/** Decides what goes where, and loads it. */
async function place(header: ModelHeader, offered: readonly Device[], settings: Settings): Promise<Engine> {
  const { threads = defaultThreads(), repack = wantsRepacking(header), onNotice, signal } = settings;
  const placed = (gpuLayers: number) => ({
    repack,
    gpuLayers,
    devices: gpuLayers > 0 ? offered.map(({ name }) => name) : [],
  });
  const measure: Measure = (gpuLayers, cells) => footprintOf(header.path, placed(gpuLayers), cells);
  for (let mostLayers = Infinity; ;) {
    const { notice, gpuLayers, roomy, ...memory } = await planMemory(
      header,
      { ...settings, mostLayers },
      offered,
      measure,
    );
    if (notice) onNotice?.(notice);
    const ourKernels = hasKernels() && !repack;
    const interleave = ourKernels && roomy && settings.repack !== false;
    // Only our kernels are known to take a further row cheaply.
    const guesses = ourKernels && gpuLayers === 0 && !isRouted(header);
    const options = {
      ...memory,
      ...placed(gpuLayers),
      threads,
      interleave,
      freeRows: guesses ? freeRows(interleave) : 0,
    };
    try {
      return await Engine.open(header.path, options, settings);
    } catch (error) {
      if (gpuLayers === 0 || settings.gpuLayers !== undefined || signal?.aborted) throw error;
      mostLayers = Math.floor(RETRY_SHARE * gpuLayers);
      onNotice?.(`${gpuLayers} layers did not fit the GPU (${messageOf(error)}). Trying ${mostLayers}.`);
    }
  }
}

async function openEngine(
  header: ModelHeader,
  offered: readonly Device[],
  settings: Settings,
): Promise<Engine> {
  try {
    return await place(header, offered, settings);
  } catch (error) {
    if (error instanceof InputError || settings.signal?.aborted) throw error;
    throw new InputError(`This ${header.architecture} model can't be used: ${messageOf(error)}.`, {
      cause: error,
    });
  }
}

/** What calibration validates: the plan that a call would get. */
function defaultGateOf(engine: Engine): ExpertsFor {
  return async (vector, prompt, signal) => {
    const call = { thinking: false, signal };
    const tokens = await promptTokens(engine, prompt, call);
    return (await planSteering(engine, vector, { prompt, tokens }, { gate: 'reference' }, call)).steering;
  };
}

/** Loads a GGUF file, a folder, `hf:owner/repo[:quant]` or `ollama:name`. */
export async function loadModel(source: string, options: LoadOptions = {}): Promise<Model> {
  const settings = check(loadSchema, options, 'options');
  const { onProgress, signal, cacheDir = defaultCacheDir(), steering = {} } = settings;
  const watch = { onProgress, signal };
  const notify = (notice: string) => settings.onNotice?.(notice);
  signal?.throwIfAborted();
  // A bad vector or back end is reported before the wait for the model.
  const vector = await opened((steering ? steering.vector : undefined) ?? settings.vector);
  const offered = offloadDevices(settings.backend, notify);
  if (settings.gpuLayers && offered.length === 0) notify('No GPU is in use, so all layers stay on the CPU.');
  const header = await readHeader(await pullModel(source, { cacheDir, onNotice: notify, ...watch }));
  const { path, name, architecture } = header;
  if (!header.hasTemplate)
    notify(`${path} has no chat template, so messages are laid out as ChatML. Raw prompts skip that.`);

  const engine = await openEngine(header, offered, settings);
  try {
    let hash: Promise<string> | undefined;
    const signature = await selfCheck(engine, architecture);
    const identity = { architecture, name, signature, fingerprint: () => (hash ??= fingerprint(header)) };
    const vectors = new VectorMaker(engine, identity, cacheDir, notify, defaultGateOf(engine));
    const planner = new Planner(
      engine,
      vectors,
      steering && { ...steering, vector: undefined },
      vector,
      notify,
    );
    const defaults = planner.merge(undefined);
    if (defaults && !settings.lazy) await planner.vectorFor(defaults, watch);
    else await planner.given(undefined, defaults ? defaults.layer : undefined);
    signal?.throwIfAborted();

    const { layers, width, vocabularySize } = engine.model;
    const { contextSize, threads, devices, gpuLayers } = engine.options;
    const info = {
      path,
      name,
      architecture,
      layers,
      width,
      vocabularySize,
      contextSize,
      threads,
      devices,
      gpuLayers,
      cacheDir,
    };
    return new Model(info, engine, vectors, planner, identity.fingerprint);
  } catch (error) {
    await engine.dispose();
    throw error;
  }
}

import { type CacheBudget, CELL_GRAIN, roundCells } from '../engine/cache.js';
import type { Footprint } from '../engine/footprint.js';
import { InputError } from '../io/check.js';
import { formatBytes } from '../io/file-bytes.js';
import type { Device } from '../native/addon.js';
import { freeMemory } from '../native/resources.js';
import type { ModelHeader } from '../source/header.js';

const DEFAULT_CONTEXT = 4096;
const SMALLEST_DEFAULT_CONTEXT = 512;
/** Cells beyond the context, for the experts' newest rows and a short neutral reference. */
const SPARE_CELLS = 128;
/** Clearing a whole context's cells is most of the time that loading takes, and a short exchange needs only these. */
const FIRST_CELLS = 512;
/** How many contexts' worth of earlier conversations the cache grows to keep, and at most what share of its room. */
const [KEPT_CONTEXTS, KEPT_SHARE] = [4, 0.5];
/** Memory is roomy if the model and its context take no more than this share of it. */
const ROOMY_SHARE = 0.75;
/** What a device keeps free for its driver, and for the scratch memory that its kernels take as they run. */
const DEVICE_MARGIN = 512e6;

/** Typical bits per weight of the common quants, largest first. */
const QUANT_BITS = { Q8_0: 8.5, Q6_K: 6.6, Q5_K_M: 5.7, Q4_K_M: 4.9, Q3_K_M: 4, Q2_K: 3.2 };

export interface MemoryPlan {
  contextSize: number;
  budget: CacheBudget;
  /** As llama.cpp counts them: the output is one more after the blocks. */
  gpuLayers: number;
  /** Whether the weights may be copied. The system can take back a file's pages when it runs short, but not a copy's. */
  roomy: boolean;
  notice?: string;
}

export const parameterCount = ({ shards }: ModelHeader): number =>
  shards.flatMap(({ tensors }) => tensors).reduce((sum, { shape }) => sum + shape.reduce((a, b) => a * b), 0);

function smallerQuant(header: ModelHeader, room: number): string {
  const size = (bits: number) => (parameterCount(header) * bits) / 8;
  const fitting = Object.entries(QUANT_BITS).find(
    ([, bits]) => size(bits) <= room && size(bits) < header.bytes,
  );
  return fitting
    ? `Use its ${fitting[0]} quant (about ${formatBytes(size(fitting[1]))}).`
    : 'No quant of it would fit: use a smaller model.';
}

export interface MemoryOptions {
  contextSize?: number;
  maxMemory?: number;
  gpuLayers?: number;
  /** Bounds the layers that are offloaded where `gpuLayers` doesn't say. */
  mostLayers?: number;
  keptContexts?: number;
  lazy?: boolean;
}

export type Measure = (gpuLayers: number, cells: number) => Promise<Footprint[]>;

const cellsFor = (context: number) => roundCells(context + SPARE_CELLS);

const total = (parts: readonly Footprint[]) =>
  parts.reduce(
    (sum, { weights, fixed, perCell }) => ({
      fixed: sum.fixed + weights + fixed,
      perCell: sum.perCell + perCell,
    }),
    { fixed: 0, perCell: 0 },
  );

/** What the model takes of each device, and what room there is. */
const onDevices = (parts: readonly Footprint[], devices: readonly Device[]) =>
  devices
    .map(({ name, freeBytes }) => ({
      ...total(parts.filter(({ place }) => place === name)),
      room: Math.max(0, freeBytes - DEVICE_MARGIN),
    }))
    .filter(({ fixed }) => fixed > 0);

/** Starts from all layers, and takes off as many as the fullest device is over. */
async function offload(layers: number, cells: number, devices: readonly Device[], measure: Measure) {
  for (let gpuLayers = layers; ;) {
    const parts = await measure(gpuLayers, cells);
    const shares = onDevices(parts, devices).map(
      ({ room, fixed, perCell }) => room / (fixed + cells * perCell),
    );
    const fitting = Math.min(1, ...shares);
    if (fitting === 1 || gpuLayers === 0) return { gpuLayers, parts };
    gpuLayers = Math.floor(fitting * gpuLayers);
  }
}

/** Weighs what llama.cpp would allocate against free memory, before anything is loaded. */
export async function planMemory(
  header: ModelHeader,
  options: MemoryOptions,
  devices: readonly Device[],
  measure: Measure,
): Promise<MemoryPlan> {
  const { maxMemory, mostLayers = Infinity, keptContexts = KEPT_CONTEXTS } = options;
  const wanted = options.contextSize ?? Math.min(DEFAULT_CONTEXT, header.trainedContext);
  const layers = devices.length === 0 ? 0 : Math.min(options.gpuLayers ?? mostLayers, header.layers + 1);
  const fitted = options.gpuLayers === undefined ? devices : [];
  const { gpuLayers, parts } = await offload(layers, cellsFor(wanted), fitted, measure);

  // Metal and integrated GPUs take the system's memory. `maxMemory` is for all places together.
  const separate = devices.filter(
    ({ integrated, backend }) => !integrated && backend !== 'MTL' && !maxMemory,
  );
  const { fixed, perCell } = total(parts.filter(({ place }) => !separate.some(({ name }) => name === place)));
  const available = maxMemory ?? freeMemory();
  const needs = (context: number) => fixed + cellsFor(context) * perCell;

  let largest = wanted;
  while (largest > SMALLEST_DEFAULT_CONTEXT && needs(largest) > available) {
    largest = Math.max(SMALLEST_DEFAULT_CONTEXT, roundCells(largest) - CELL_GRAIN);
  }
  const shortage = `${header.path} needs ${formatBytes(needs(wanted))} with a context of ${wanted} tokens, but ${formatBytes(available)} is free.`;
  if (needs(largest) > available)
    throw new InputError(`${shortage} ${smallerQuant(header, available - needs(largest) + header.bytes)}`);
  if (largest < wanted && options.contextSize)
    throw new InputError(`${shortage} Use a context of ${largest} or less.`);

  // The room is what was free before the weights were read, since systems differ in whether those count as used. While
  // the cache grows, the system also holds a copy of its old content, and other programs may have taken their part.
  const copyPerCell = total(parts).perCell;
  function mostCells(current: number): number {
    const planned = available - fixed - current * copyPerCell;
    const inSystem = Math.min(planned, maxMemory ?? freeMemory()) / perCell;
    const onEachDevice = onDevices(parts, devices).map(
      (device) => (device.room - device.fixed) / device.perCell,
    );
    return Math.min(inSystem, ...onEachDevice);
  }
  const cells = cellsFor(largest);
  const keptCells = roundCells(Math.min(keptContexts * cells, KEPT_SHARE * mostCells(0)));
  // A device that lacks the room should say so before the reply begins.
  const firstCells = options.lazy && gpuLayers === 0 ? Math.min(cells, FIRST_CELLS) : cells;
  return {
    contextSize: largest,
    gpuLayers,
    roomy: needs(largest) <= ROOMY_SHARE * available,
    budget: { cells, firstCells, keptCells, mostCells },
    notice: largest < wanted ? `${shortage} The context is ${largest} tokens instead.` : undefined,
  };
}

import { type CacheBudget, CELL_GRAIN, roundCells } from '../engine/cache.js';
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
/** Compute buffers and logits, per unit of the model's width. */
const WORKSPACE_PER_WIDTH = 64e3;

/** What a device keeps free for its driver and its compute buffers. */
const DEVICE_MARGIN = 768e6;

/** Typical bits per weight of the common quants, largest first. */
const QUANT_BITS = { Q8_0: 8.5, Q6_K: 6.6, Q5_K_M: 5.7, Q4_K_M: 4.9, Q3_K_M: 4, Q2_K: 3.2 };

export interface MemoryPlan {
  contextSize: number;
  budget: CacheBudget;
  /** As llama.cpp counts them: the output is one more after the blocks. */
  gpuLayers: number;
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

const roomOn = (devices: readonly Device[]) =>
  devices.reduce((sum, { freeBytes }) => sum + Math.max(0, freeBytes - DEVICE_MARGIN), 0);

/** The output layer goes first, and then the last blocks with their part of the cache. */
function layersThatFit({ shards, layers, bytesPerToken }: ModelHeader, cells: number, room: number): number {
  const tensors = shards.flatMap((shard) => shard.tensors);
  const blocks = tensors.reduce((sum, { name, bytes }) => (name.startsWith('blk.') ? sum + bytes : sum), 0);
  const output = Math.max(
    0,
    ...tensors.filter(({ name }) => !name.startsWith('blk.')).map(({ bytes }) => bytes),
  );
  return Math.max(0, 1 + Math.floor(((room - output) * layers) / (blocks + cells * bytesPerToken)));
}

/** Weighs the model and its cache against free memory, before anything is loaded. */
export function planMemory(
  header: ModelHeader,
  options: { contextSize?: number; maxMemory?: number; gpuLayers?: number; lazy?: boolean },
  devices: readonly Device[] = [],
): MemoryPlan {
  const { bytesPerToken } = header;
  const workspace = WORKSPACE_PER_WIDTH * header.width;
  const elsewhere = roomOn(devices.filter(({ integrated, backend }) => !integrated && backend !== 'MTL'));
  const available = options.maxMemory ?? freeMemory() + elsewhere;
  const cellsFor = (context: number) => roundCells(context + SPARE_CELLS);
  const needs = (context: number) => header.bytes + workspace + cellsFor(context) * bytesPerToken;

  const wanted = options.contextSize ?? Math.min(DEFAULT_CONTEXT, header.trainedContext);
  let largest = wanted;
  while (largest > SMALLEST_DEFAULT_CONTEXT && needs(largest) > available) {
    largest = Math.max(SMALLEST_DEFAULT_CONTEXT, roundCells(largest) - CELL_GRAIN);
  }
  const shortage = `${header.path} needs ${formatBytes(needs(wanted))} with a context of ${wanted} tokens, but ${formatBytes(available)} is free.`;
  if (needs(largest) > available)
    throw new InputError(`${shortage} ${smallerQuant(header, available - needs(largest) + header.bytes)}`);
  if (largest < wanted && options.contextSize)
    throw new InputError(`${shortage} Use a context of ${largest} or less.`);

  // The system counts mapped weights as free. While the cache grows, a copy of its old content is held too.
  const limit = (current: number) =>
    options.maxMemory
      ? options.maxMemory - header.bytes - workspace - current
      : freeMemory() + elsewhere - header.bytes;
  const gpuLayers =
    devices.length === 0
      ? 0
      : (options.gpuLayers ?? layersThatFit(header, cellsFor(largest), roomOn(devices)));
  const cells = cellsFor(largest);
  // A device that lacks the room should say so before the reply begins.
  const firstCells = options.lazy && gpuLayers === 0 ? Math.min(cells, FIRST_CELLS) : cells;
  return {
    contextSize: largest,
    gpuLayers: Math.min(gpuLayers, header.layers + 1),
    budget: { cells, firstCells, bytesPerCell: bytesPerToken, limit },
    notice: largest < wanted ? `${shortage} The context is ${largest} tokens instead.` : undefined,
  };
}

// What a model's name leads to.
import { join } from 'node:path';
import type { Watch } from '../io/progress.js';
import { inScratchFolder } from '../io/whole-file.js';
import { type GgufHeader, readGgufHeader, writeGguf } from '../native/gguf.js';
import type { ImportPlan } from './import/import.js';

export interface Observer extends Watch {
  /** Told what the user should know, such as that the hub has asked for a wait. */
  onNotice?: (notice: string) => void;
}

export interface LocateOptions extends Observer {
  cacheDir: string;
}

/** A model that has yet to be downloaded or imported. */
export interface Obtainable {
  /** Of the weights, as their source has them. */
  bytes: number;
  /** Reads what the model says of itself, without its weights. */
  preview: () => Promise<GgufHeader>;
  /** Returns the path of its GGUF file. */
  obtain: () => Promise<string>;
}

/** A string is the path of a GGUF file. */
export type Located = string | Obtainable;

/** The header that an import would write, less its tensors. */
export const previewImport = ({ metadata }: ImportPlan): Promise<GgufHeader> =>
  inScratchFolder(async (folder) => {
    await writeGguf(join(folder, 'header.gguf'), metadata, []);
    return readGgufHeader(join(folder, 'header.gguf'));
  });

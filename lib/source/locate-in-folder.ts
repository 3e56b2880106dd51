// Finds the model in a folder: a GGUF file, or safetensors to import.
import { createHash } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { InputError } from '../io/check.js';
import { readGgufHeader } from '../native/gguf.js';
import { DEFAULT_QUANT, matchingModels, modelFiles, offeredTags } from './choose.js';
import { otherKind } from './header.js';
import { DESCRIPTIONS, isSafetensors } from './import/source-files.js';
import { type Located, type LocateOptions, type Obtainable, previewImport } from './located.js';
import { isGgufName, type Wanted } from './names.js';
import { intactModel, storeModel } from './store.js';
import { filesIn } from './stores/files.js';
import { snapshotsIn } from './stores/huggingface.js';

/** An import of the safetensors in `source` into `target`, a folder of our cache. */
export async function locateImport(
  source: string,
  name: string,
  quant: string,
  target: string,
  options: LocateOptions,
): Promise<Obtainable> {
  const plan = await (await import('./import/import.js')).planImport(source, name, quant);
  const weights = await Promise.all(
    (await filesIn(source, 1)).filter(isSafetensors).map((file) => stat(join(source, file))),
  );
  return {
    bytes: weights.reduce((sum, { size }) => sum + size, 0),
    preview: () => previewImport(plan),
    obtain: () => storeModel(target, (draft) => plan.write(draft, options), options.signal),
  };
}

/** An import is kept for as long as the files that it was made from stay as they are. */
async function importOf(
  folder: string,
  name: string,
  quant: string,
  options: LocateOptions,
): Promise<Located> {
  const hash = createHash('sha256').update(resolve(folder));
  for (const file of await filesIn(folder, 1)) {
    if (!DESCRIPTIONS.includes(file) && !file.endsWith('.safetensors')) continue;
    const { size, mtimeMs } = await stat(join(folder, file));
    hash.update(`${file} ${size} ${mtimeMs}\n`);
  }
  const target = join(options.cacheDir, 'imports', hash.digest('hex').slice(0, 16), quant);
  return (await intactModel(target, options)) ?? locateImport(folder, name, quant, target, options);
}

/** Leaves out the vectors and adapters that people keep beside a model, which only their headers give away. */
async function withoutOtherKinds(folder: string, paths: string[]): Promise<string[]> {
  const others = new Set<string>();
  for (const path of modelFiles(paths))
    if (await readGgufHeader(join(folder, path)).then(otherKind, () => undefined)) others.add(path);
  return paths.filter((path) => !others.has(path));
}

export async function locateInFolder(
  given: string,
  wanted: Wanted,
  options: LocateOptions,
): Promise<Located> {
  // A repository's folder in Hugging Face's cache stands for a snapshot in it.
  const snapshots = await snapshotsIn(given);
  const snapshot =
    snapshots.find(({ files }) => matchingModels([...files.keys()], wanted).length > 0) ??
    snapshots.find(({ files }) => [...files.keys()].some(isSafetensors)) ??
    snapshots.at(0);
  const folder = snapshot?.folder ?? given;
  const all = await filesIn(folder, 2);
  const paths = await withoutOtherKinds(folder, all);
  const { quant = DEFAULT_QUANT } = wanted;
  const canImport = !wanted.path && paths.some(isSafetensors);

  const matches = matchingModels(paths, wanted);
  if (matches.length === 1) return join(folder, matches[0]);
  if (canImport) return importOf(folder, snapshot?.repository ?? basename(resolve(folder)), quant, options);

  if (modelFiles(paths).length > 0) {
    const problem = matches.length > 1 ? 'holds several models' : `has no ${wanted.path ?? `${quant} file`}`;
    throw new InputError(
      `${given} ${problem}. After its name and a colon, name one of: ${offeredTags(paths)}.`,
    );
  }
  // Loading it will say what it is.
  const gguf = all.find(isGgufName);
  if (gguf) return join(folder, gguf);
  if (all.includes('adapter_config.json'))
    throw new InputError(`${given} is a LoRA adapter, not a model. Merge it into its model first.`);
  throw new InputError(
    `${given} has no GGUF file and no model.safetensors. Give a model's folder or a GGUF file.`,
  );
}

// Finds what a name on the hub means: in our cache, in another tool's, or on the hub itself.
import { existsSync } from 'node:fs';
import { link, mkdir, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { unescape } from 'node:querystring';
import { InputError } from '../io/check.js';
import { inScratchFolder } from '../io/whole-file.js';
import { recordedChecksums } from './checksums.js';
import { chooseModel, DEFAULT_QUANT, matchingModels, offeredTags } from './choose.js';
import { headerOf, obstacleOf, refuseFor, shardNames } from './header.js';
import type { Repository } from './hub.js';
import { type HubFile, totalSize } from './hub-listing.js';
import { DESCRIPTIONS, weightFiles } from './import/source-files.js';
import { locateImport } from './locate-in-folder.js';
import { type Located, type LocateOptions, type Obtainable, previewImport } from './located.js';
import { type HubName, isGgufName, nameSuffix } from './names.js';
import { intactModel, storeModel } from './store.js';
import { namesIn } from './stores/files.js';
import { copiesOf, hasSafetensors, heldModel, isWhole } from './stores/held.js';
import { ollamaBlob } from './stores/ollama.js';

/** Our cache has a folder for each name that was asked for, called after what follows the repository. */
function cacheFolder(name: HubName, cacheDir: string): string {
  const label = encodeURIComponent(nameSuffix(name).replace(/^:/, '')).replace(/^\./, '%2E');
  return join(cacheDir, 'models', name.repository, label || 'default');
}

/** The reverse of `cacheFolder`. */
export const cachedName = (repository: string, label: string): string =>
  `hf:${repository}${label === 'default' ? '' : unescape(label).replace(/^(?![@/])/, ':')}`;

const withDefaultQuant = (name: HubName): HubName =>
  name.quant || name.path ? name : { ...name, quant: DEFAULT_QUANT };

async function locateOnDisk(name: HubName, options: LocateOptions): Promise<Located | undefined> {
  const folder = cacheFolder(withDefaultQuant(name), options.cacheDir);
  const cached =
    (await intactModel(folder, options)) ?? (await intactModel(cacheFolder(name, options.cacheDir), options));
  if (cached) return cached;

  const copies = await copiesOf(name);
  const held = await heldModel(copies, name, options);
  if (held) {
    if (!name.quant && !name.path) options.onNotice?.(`Using ${held}. Name a quant to get another.`);
    return held;
  }
  const source = !name.path && copies.find(hasSafetensors)?.folder;
  if (!source) return undefined;
  // Where these can't be imported, the repository may still have a GGUF file.
  return locateImport(source, name.repository, name.quant ?? DEFAULT_QUANT, folder, options).catch(
    () => undefined,
  );
}

/** Links into `draft` whichever of the files our cache holds under another of the repository's names. */
async function linkKnownFiles(
  files: readonly HubFile[],
  draft: string,
  options: LocateOptions,
): Promise<void> {
  for (const label of await namesIn(dirname(draft))) {
    const folder = join(dirname(draft), label);
    for (const { name, sha256 } of await recordedChecksums(folder)) {
      const file = files.find(({ lfs }) => lfs?.oid === sha256);
      // On a disk with no hard links, the file is downloaded.
      if (file && (await intactModel(folder, options)))
        await link(join(folder, name), join(draft, basename(file.path))).catch(() => undefined);
    }
  }
}

function ggufDownload(
  repository: Repository,
  shards: HubFile[],
  name: HubName,
  options: LocateOptions,
): Obtainable {
  const [first] = shards;
  const shown = `hf:${name.repository}/${first.path}`;
  async function refuseIfUnusable(draft: string): Promise<void> {
    const header = await repository.header(first, draft);
    if (!header) return;
    try {
      const model = headerOf([{ ...header, path: shown, bytes: first.size }]);
      refuseFor(model, await obstacleOf(model));
    } catch (error) {
      await rm(draft, { recursive: true });
      throw error;
    }
  }
  async function fill(draft: string) {
    await linkKnownFiles(shards, draft, options);
    if (!existsSync(join(draft, basename(first.path)))) await refuseIfUnusable(draft);
    await repository.download(shards, draft);
    return Object.fromEntries(shards.map(({ path, lfs }) => [basename(path), lfs?.oid]));
  }
  const isDefaultQuant = matchingModels([first.path], { quant: DEFAULT_QUANT }).length > 0;
  const folder = cacheFolder(isDefaultQuant ? withDefaultQuant(name) : name, options.cacheDir);
  return {
    bytes: totalSize(shards),
    async preview() {
      const header = await inScratchFolder((scratch) => repository.header(first, scratch));
      if (!header) throw new InputError(`${shown} has no GGUF header that can be read. Name another file.`);
      return header;
    },
    obtain: () => storeModel(folder, fill, options.signal),
  };
}

function safetensorsImport(
  repository: Repository,
  files: HubFile[],
  weights: HubFile[],
  name: HubName,
  options: LocateOptions,
): Obtainable {
  async function planIn(folder: string) {
    const { planImport } = await import('./import/import.js');
    await repository.download(
      files.filter(({ path }) => DESCRIPTIONS.includes(path)),
      folder,
    );
    return planImport(folder, name.repository, name.quant ?? DEFAULT_QUANT);
  }
  async function fill(draft: string) {
    const source = join(draft, 'source');
    await mkdir(source, { recursive: true });
    // Planning first refuses a model that can't be imported before its weights are fetched.
    const { write } = await planIn(source);
    await repository.download(weights, source);
    await write(draft, options);
    await rm(source, { recursive: true });
  }
  return {
    bytes: totalSize(weights),
    preview: async () => previewImport(await inScratchFolder(planIn)),
    obtain: () => storeModel(cacheFolder(withDefaultQuant(name), options.cacheDir), fill, options.signal),
  };
}

function notInRepository({ repository, path, quant }: HubName, paths: string[]): InputError {
  // A model's own name may have a word in it that usually marks a companion, such as "imatrix".
  const offered = offeredTags(paths) || paths.filter(isGgufName).join(', ');
  if (offered) {
    const missing =
      path && isGgufName(path)
        ? path
        : [quant ?? 'model', 'file', path && `in ${path}`].filter(Boolean).join(' ');
    return new InputError(`${repository} has no ${missing}. Name one of: ${offered}.`);
  }
  if (paths.includes('adapter_config.json'))
    return new InputError(
      `${repository} is a LoRA adapter, not a model. Use a repository that has it merged in.`,
    );
  return new InputError(`${repository} has no ${path ?? 'model as GGUF or safetensors'}. Check the name.`);
}

export async function locateOnHub(name: HubName, options: LocateOptions): Promise<Located> {
  const onDisk = await locateOnDisk(name, options);
  if (onDisk) return onDisk;

  const repository = await (await import('./hub.js')).Repository.open(name, options);
  const files = await repository.files();
  const paths = files.map(({ path }) => path);
  const entryOf = (path: string) => {
    if (!paths.includes(path)) throw new InputError(`${name.repository} lacks ${path}. Name another quant.`);
    return files[paths.indexOf(path)];
  };

  const chosen = chooseModel(paths, name);
  if (chosen) {
    const shards = shardNames(chosen).map(entryOf);
    const blob = shards.length === 1 && ollamaBlob(shards[0].lfs?.oid ?? '');
    return blob && (await isWhole(blob, options)) ? blob : ggufDownload(repository, shards, name, options);
  }
  const weights = weightFiles(paths).map(entryOf);
  if (weights.length === 0 || name.path) throw notInRepository(name, paths);
  return safetensorsImport(repository, files, weights, name, options);
}

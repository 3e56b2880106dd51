import { createHash } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { mkdir, readdir, rm } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import type { ListFileEntry } from '@huggingface/hub';
import { InputError } from '../io/check.js';
import type { Watch } from '../io/progress.js';
import { shardNames } from './header.js';
import { defaultCacheDir, storedModel, storeModel } from './store.js';

const DEFAULT_QUANT = 'Q4_K_M';
/** Taken in this order when no quant was named and a repository lacks the default. */
const OTHER_QUANTS = ['Q4_K_S', 'Q4_0', 'Q5_K_M', 'Q6_K', 'Q8_0'];
const DESCRIPTIONS = [
  'config.json',
  'tokenizer.json',
  'tokenizer_config.json',
  'special_tokens_map.json',
  'chat_template.jinja',
];

export interface PullOptions extends Watch {
  /** Default: MOLACE_CACHE_DIR, or ~/.cache/molace-cpp. */
  cacheDir?: string;
}

const quantOf = (path: string) =>
  /(?:^|[-._/])((?:I?Q\d|TQ\d|B?F16|F32|MXFP4)(?:_[A-Z0-9]+)*)(?:-\d{5}-of-\d{5})?\.GGUF$/.exec(
    path.toUpperCase(),
  )?.[1];

function chooseGguf(ggufs: ListFileEntry[], quant: string | undefined): ListFileEntry | undefined {
  const firsts = ggufs.filter(({ path }) => shardNames(path)[0] === path);
  for (const wanted of quant ? [quant] : [DEFAULT_QUANT, ...OTHER_QUANTS]) {
    const [match] = firsts
      .filter(({ path }) => quantOf(path) === wanted)
      .sort((a, b) => a.path.length - b.path.length);
    if (match) return match;
  }
  if (!quant && firsts.length === 1) return firsts[0];
  return undefined;
}

async function pullFromHub(source: string, cacheDir: string, watch: Watch): Promise<string> {
  const match = /^hf:(\w[\w.-]*\/\w[\w.-]*)(?::(\w+))?$/.exec(source);
  if (!match) throw new InputError(`Expected hf:owner/repo or hf:owner/repo:quant, but got ${source}.`);
  const [name, quant] = [match[1], match.at(2)?.toUpperCase()];
  const folderFor = (label: string) => join(cacheDir, 'models', name, label);
  const cached =
    (await storedModel(folderFor(quant ?? DEFAULT_QUANT))) ??
    (!quant && (await storedModel(folderFor('default'))));
  if (cached) return cached;

  const repository = new (await import('./hub.js')).Repository(name, watch);
  const files = await repository.files();
  const ggufs = files.filter(({ path }) => /\.gguf$/i.test(path) && !/mmproj|imatrix/i.test(path));
  const chosen = chooseGguf(ggufs, quant);
  if (chosen) {
    const shards = ggufs.filter(({ path }) => shardNames(chosen.path).includes(path));
    const label = quant ?? (quantOf(chosen.path) === DEFAULT_QUANT ? DEFAULT_QUANT : 'default');
    return storeModel(folderFor(label), (draft) => repository.download(shards, draft), watch.signal);
  }

  const weights = files.filter(({ path }) => /^model(-\d+-of-\d+)?\.safetensors$/.test(path));
  if (weights.length === 0) {
    const offered = [...new Set(ggufs.map(({ path }) => quantOf(path) ?? path))].join(', ');
    throw new InputError(
      offered
        ? `${name} has no ${quant ?? DEFAULT_QUANT} file. Name one of: ${offered}.`
        : `${name} has neither GGUF nor safetensors weights. Use another repository.`,
    );
  }
  const { planImport } = await import('./import/import.js');
  const fill = async (draft: string) => {
    const folder = join(draft, 'source');
    await mkdir(folder, { recursive: true });
    await repository.download(
      files.filter(({ path }) => DESCRIPTIONS.includes(path)),
      folder,
    );
    // Planning first refuses a model that can't be imported before its weights are fetched.
    const write = await planImport(folder, name, quant ?? DEFAULT_QUANT);
    await repository.download(weights, folder);
    await write(draft, watch);
    await rm(folder, { recursive: true });
  };
  return storeModel(folderFor(quant ?? DEFAULT_QUANT), fill, watch.signal);
}

async function importFolder(folder: string, quant: string, cacheDir: string, watch: Watch): Promise<string> {
  const hash = createHash('sha256').update(resolve(folder));
  for (const file of (await readdir(folder)).sort()) {
    if (!DESCRIPTIONS.includes(file) && !file.endsWith('.safetensors')) continue;
    const { size, mtimeMs } = statSync(join(folder, file));
    hash.update(`${file} ${size} ${mtimeMs}\n`);
  }
  const fill = async (draft: string) => {
    const { planImport } = await import('./import/import.js');
    await (
      await planImport(folder, basename(resolve(folder)), quant)
    )(draft, watch);
  };
  return storeModel(join(cacheDir, 'imports', hash.digest('hex').slice(0, 16), quant), fill, watch.signal);
}

/** Returns the path of a model's GGUF file, downloading or importing it first if need be. */
export async function pull(
  source: string,
  { cacheDir = defaultCacheDir(), ...watch }: PullOptions,
): Promise<string> {
  if (source.startsWith('hf:')) return pullFromHub(source, cacheDir, watch);
  const [, folder = source, quant = DEFAULT_QUANT] =
    (!existsSync(source) && /^(.+):(\w+)$/.exec(source)) || [];
  if (statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    return importFolder(folder, quant.toUpperCase(), cacheDir, watch);
  if (!existsSync(source)) {
    throw new InputError(
      `${source} does not exist. Give a GGUF file, a safetensors folder or hf:owner/repo.`,
    );
  }
  return source;
}

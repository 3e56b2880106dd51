// From any name of a model to its GGUF file.
import { existsSync, statSync } from 'node:fs';
import { InputError } from '../io/check.js';
import { locateInFolder } from './locate-in-folder.js';
import { locateOnHub } from './locate-on-hub.js';
import type { Located, Observer } from './located.js';
import { bareHubName, hubName, ollamaName, wantedBy } from './names.js';
import { defaultCacheDir } from './store.js';
import { findInOllama, notInOllama, ollamaFile } from './stores/ollama.js';

export interface PullOptions extends Observer {
  /** Default: MOLACE_CACHE_DIR, or ~/.cache/molace-cpp. */
  cacheDir?: string;
}

const isFolder = (path: string) => existsSync(path) && statSync(path).isDirectory();

/** Finds a model without fetching its weights. */
export async function locate(
  source: string,
  { cacheDir = defaultCacheDir(), ...observer }: PullOptions,
): Promise<Located> {
  const options = { cacheDir, ...observer };
  if (existsSync(source)) return isFolder(source) ? locateInFolder(source, {}, options) : source;
  const name = source.trim();
  const onHub = hubName(name);
  if (onHub) return locateOnHub(onHub, options);

  const inOllama = ollamaName(name);
  const [, folder, tag] = /^(.+):([\w-]+|[^:\\]+\.gguf)$/i.exec(source) ?? [];
  if (inOllama === undefined && folder && isFolder(folder))
    return locateInFolder(folder, wantedBy(tag), options);
  const model = await findInOllama(inOllama ?? name);
  if (model) return ollamaFile(model, options);
  if (inOllama !== undefined) throw await notInOllama(inOllama);

  const bare = bareHubName(name);
  if (bare) return locateOnHub(bare, options);
  if (/^https?:\/\//i.test(name))
    throw new InputError(`${name} is not on the Hugging Face Hub. Download the file, and give its path.`);
  throw new InputError(`${source} does not exist. Give a GGUF file, a folder, hf:owner/repo or ollama:name.`);
}

export const obtain = async (located: Located): Promise<string> =>
  typeof located === 'string' ? located : located.obtain();

/** Returns the path of a model's GGUF file, downloading or importing it first if need be. */
export const pull = async (source: string, options: PullOptions): Promise<string> =>
  obtain(await locate(source, options));

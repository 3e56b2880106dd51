// Every model on this machine, in our cache and in other tools'.
import { existsSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { cachedVectorPath, calibratedKey } from '../calibration/vector-cache.js';
import { messageOf } from '../io/check.js';
import { loadVector } from '../vector/vector.js';
import { modelFiles, tagFor } from './choose.js';
import {
  headerOf,
  fingerprint,
  type ModelHeader,
  obstacleOf,
  otherKind,
  readShards,
  shardNames,
} from './header.js';
import { readConfig } from './import/llama.js';
import { weightFiles } from './import/source-files.js';
import { cachedName } from './locate-on-hub.js';
import { isRepositoryName, nameSuffix, wantedBy } from './names.js';
import { filesIn, type RepositoryCopy } from './stores/files.js';
import { allCopies, hasSafetensors } from './stores/held.js';
import { llamaCppFolder } from './stores/llama-cpp.js';
import { layersOf, ollamaFile, ollamaModels } from './stores/ollama.js';

export interface ListedModel {
  /** What to give `loadModel`, or any command. */
  name: string;
  /** The tool that keeps it. */
  store: 'molace-cpp' | RepositoryCopy['store'];
  /** Safetensors are imported on first use. */
  format: 'gguf' | 'safetensors';
  /** Of the GGUF file, or of the folder of safetensors. */
  path: string;
  bytes: number;
  /** Whether the cache holds its calibration, so that a steered answer starts at once. */
  calibrated: boolean;
  /** Why it can't be used, if it can't. */
  problem?: string;
}

interface Found extends Pick<ListedModel, 'name' | 'store' | 'path'> {
  /** Given for safetensors. */
  weights?: string[];
  problem?: string;
}

export async function isCalibrated(header: ModelHeader, cacheDir: string): Promise<boolean> {
  const path = cachedVectorPath(cacheDir, await fingerprint(header), calibratedKey());
  return (
    existsSync(path) &&
    loadVector(path).then(
      () => true,
      () => false,
    )
  );
}

const namedByPath = (path: string) => ({ name: path, path });

async function inOurCache(cacheDir: string): Promise<Found[]> {
  const finished = async (area: string, depth: number) =>
    modelFiles(await filesIn(join(cacheDir, area), depth)).filter((file) => !file.includes('.partial/'));
  const downloads = (await finished('models', 4)).map((file) => {
    const [owner, repo, label] = file.split('/');
    return { name: cachedName(`${owner}/${repo}`, label), path: join(cacheDir, 'models', file) };
  });
  const imports = (await finished('imports', 3)).map((file) => namedByPath(join(cacheDir, 'imports', file)));
  return [...downloads, ...imports].map((found) => ({ ...found, store: 'molace-cpp' }));
}

async function inOllama(): Promise<Found[]> {
  const found: Found[] = [];
  for (const model of await ollamaModels()) {
    const path = layersOf(model, 'model').at(0);
    const problem = path && (await ollamaFile(model, {}).then(() => undefined, messageOf));
    if (path) found.push({ name: `ollama:${model.name}`, store: 'ollama', path, problem });
  }
  return found;
}

async function inCopy(copy: RepositoryCopy): Promise<Found[]> {
  const { store, repository, revisions, files, folder = '' } = copy;
  const paths = [...files.keys()];
  const onHub = { repository, revision: revisions.includes('main') ? 'main' : revisions[0] };
  const found = modelFiles(paths).map((file): Found => {
    const path = files.get(file) as string;
    const name = `hf:${repository}${nameSuffix({ ...onHub, ...wantedBy(tagFor(file, paths)) })}`;
    // LM Studio also lets people make folders by hand, under any name.
    return { name: isRepositoryName(repository) ? name : path, store, path };
  });
  if (hasSafetensors(copy) && (await readConfig(folder).catch(() => undefined))) {
    const weights = weightFiles(paths).map((file) => join(folder, file));
    found.push({ name: `hf:${repository}${nameSuffix(onHub)}`, store, path: folder, weights });
  }
  return found;
}

async function inOtherTools(): Promise<Found[]> {
  const copies = (await allCopies()).filter(({ store }) => store !== 'ollama');
  const named = (await Promise.all(copies.map(inCopy))).flat();
  const unnamed = modelFiles(await filesIn(llamaCppFolder(), 1))
    .map((file): Found => ({ ...namedByPath(join(llamaCppFolder(), file)), store: 'llama.cpp' }))
    .filter(({ path }) => !named.some((other) => other.path === path));
  return [...(await inOllama()), ...named, ...unnamed];
}

/** Gives nothing for a GGUF file that is no model. */
async function describe({ weights, ...found }: Found, cacheDir: string): Promise<ListedModel | undefined> {
  const sizes = (weights ?? shardNames(found.path)).map((file) =>
    stat(file).then(
      ({ size }) => size,
      () => 0,
    ),
  );
  const bytes = (await Promise.all(sizes)).reduce((sum, size) => sum + size);
  const listed = { ...found, format: weights ? 'safetensors' : 'gguf', bytes, calibrated: false } as const;
  if (weights || found.problem) return listed;
  try {
    const shards = await readShards(found.path);
    if (otherKind(shards[0])) return undefined;
    const header = headerOf(shards);
    const obstacle = await obstacleOf(header);
    if (obstacle) return { ...listed, problem: `It can't be steered: ${obstacle}.` };
    return { ...listed, calibrated: await isCalibrated(header, cacheDir) };
  } catch (error) {
    return { ...listed, problem: messageOf(error) };
  }
}

export async function modelsOnDisk(cacheDir: string, signal?: AbortSignal): Promise<ListedModel[]> {
  const listed: ListedModel[] = [];
  for (const found of [...(await inOurCache(cacheDir)), ...(await inOtherTools())]) {
    signal?.throwIfAborted();
    // Two tools may share a folder, and two snapshots a file.
    const isRepeat = ({ name, store, path }: ListedModel) =>
      name === found.name && (store === found.store || path === found.path);
    const model = !listed.some(isRepeat) && (await describe(found, cacheDir));
    if (model) listed.push(model);
  }
  return listed;
}

// What other tools hold of the hub's repositories. Nothing is ever written in their folders.
import { messageOf } from '../../io/check.js';
import { chooseModel, matchingModels } from '../choose.js';
import { readShards } from '../header.js';
import { REQUIRED_DESCRIPTIONS, weightFiles } from '../import/source-files.js';
import type { Observer } from '../located.js';
import type { HubName } from '../names.js';
import type { RepositoryCopy } from './files.js';
import { hubCacheCopies, hubCacheFolder } from './huggingface.js';
import { llamaCppCopies } from './llama-cpp.js';
import { lmStudioCopies } from './lm-studio.js';
import { ollamaCopies } from './ollama.js';

export async function allCopies(sought?: string): Promise<RepositoryCopy[]> {
  const stores = [
    hubCacheCopies(hubCacheFolder(), 'huggingface'),
    llamaCppCopies(sought),
    lmStudioCopies(),
    ollamaCopies(),
  ];
  return (await Promise.all(stores)).flat();
}

export const copiesOf = async ({ repository, revision }: HubName): Promise<RepositoryCopy[]> =>
  (await allCopies(repository)).filter(
    (copy) => copy.repository.toLowerCase() === repository.toLowerCase() && copy.revisions.includes(revision),
  );

/** Whether a file that another tool holds is all there. */
export const isWhole = (path: string, { onNotice }: Observer): Promise<boolean> =>
  readShards(path).then(
    () => true,
    (error: unknown) => {
      onNotice?.(`Passing over a copy on this machine: ${messageOf(error)}`);
      return false;
    },
  );

/** The first file of the model that `name` means, if one of `copies` has it whole. */
export async function heldModel(
  copies: readonly RepositoryCopy[],
  name: HubName,
  observer: Observer,
): Promise<string | undefined> {
  let candidates = copies.flatMap(({ files }) => {
    // llama.cpp's flat folder has underscores for slashes.
    const wanted = [name, { ...name, path: name.path?.replaceAll('/', '_') }];
    const models = new Set(wanted.flatMap((each) => matchingModels([...files.keys()], each)));
    return [...files].filter(([file]) => models.has(file));
  });
  while (candidates.length > 0) {
    const best = chooseModel(
      candidates.map(([file]) => file),
      { quant: name.quant },
    );
    const chosen = candidates.find(([file]) => file === best) ?? candidates[0];
    if (await isWhole(chosen[1], observer)) return chosen[1];
    candidates = candidates.filter((other) => other !== chosen);
  }
  return undefined;
}

/** Whether a copy has the weights as safetensors, with the settings and the tokenizer that an import needs. */
export const hasSafetensors = ({ files, folder }: RepositoryCopy): boolean =>
  folder !== undefined &&
  weightFiles([...files.keys()]).length > 0 &&
  REQUIRED_DESCRIPTIONS.every((name) => files.has(name));

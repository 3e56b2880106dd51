// Picks a model among the files of a repository or a folder, as llama.cpp does.
import { shardNames } from './header.js';
import { isGgufName, type Wanted } from './names.js';

export const DEFAULT_QUANT = 'Q4_K_M';
const PREFERRED_QUANTS = [DEFAULT_QUANT, 'Q8_0'];
/** Vision projectors, draft heads for speculative decoding, and importance matrices. */
const COMPANION = /(mmproj|imatrix|mtp-|dflash-|eagle3-|dspark-)[^/]*$/;

const isFirstShard = (path: string) => shardNames(path)[0] === path;

/** The files that hold a model, or start one that is split. */
export const modelFiles = (paths: readonly string[]): string[] =>
  paths.filter((path) => isGgufName(path) && !COMPANION.test(path) && isFirstShard(path));

/** A quant counts only as a whole word, so that F16 is not found in BF16. */
function withQuant(models: readonly string[], quant: string, before: string): string[] {
  const word = new RegExp(`(^|[${before}])${quant.replace(/\W/g, '\\$&')}[.-]`, 'i');
  return models.filter((path) => word.test(path));
}

/** FP16 is F16, and the other way round. */
const otherSpelling = (quant: string) => quant.replace(/^F(P?)(?=16$|32$)/, (_, p) => (p ? 'F' : 'FP'));

/** The models that `wanted` may mean, in the order of `paths`. */
export function matchingModels(paths: readonly string[], { quant, path }: Wanted): string[] {
  if (path && isGgufName(path)) return paths.includes(path) ? [shardNames(path)[0]] : [];
  const models = modelFiles(paths).filter((each) => !path || each.startsWith(`${path}/`));
  if (!quant) return models;
  // The first of these is llama.cpp's rule. The others find what it would miss.
  const matches = [
    withQuant(models, quant, '-./'),
    withQuant(models, otherSpelling(quant), '-./'),
    withQuant(models, quant, '_ '),
  ];
  return matches.find(({ length }) => length > 0) ?? [];
}

/** The first file of the model that is meant. */
export function chooseModel(paths: readonly string[], wanted: Wanted): string | undefined {
  const models = matchingModels(paths, wanted);
  const preferred = ['-./', '_ '].flatMap((before) =>
    PREFERRED_QUANTS.flatMap((quant) => withQuant(models, quant, before)),
  );
  return (wanted.quant ? undefined : preferred.at(0)) ?? models.at(0);
}

/** What to write after a colon to get this model and no other: its quant if that is enough, or else its path. */
export function tagFor(model: string, paths: readonly string[]): string {
  const quant = /(?:^|[-./])((?:[IT]?Q|B?F|FP|MXFP)\d\w*)(?:-\d{5}-of-\d{5})?\.gguf$/i
    .exec(model)?.[1]
    .toUpperCase();
  return quant && matchingModels(paths, { quant }).join() === model ? quant : model;
}

export const offeredTags = (paths: readonly string[]): string =>
  modelFiles(paths)
    .map((model) => tagFor(model, paths))
    .join(', ');

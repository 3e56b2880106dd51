// Ollama keeps a manifest in manifests[-v2]/HOST/NAMESPACE/MODEL/TAG, which lists files in blobs/ by their SHA-256.
// One is the GGUF file. The others hold what its Modelfile adds: a template, a system prompt, settings.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { InputError } from '../../io/check.js';
import { readGguf } from '../../native/gguf.js';
import type { Observer } from '../located.js';
import { isGgufName } from '../names.js';
import { filesIn, readJson, readTrimmed, type RepositoryCopy } from './files.js';

/** Where the service that Ollama installs on Linux keeps its models. */
const SERVICE_FOLDER = '/usr/share/ollama/.ollama/models';
const NOT_APPLIED = { system: 'system prompt', messages: 'example messages', params: 'parameters' };

export interface OllamaModel {
  /** As `ollama list` shows it. */
  name: string;
  /** Each `kind` is the end of a media type, such as `model` or `template`. */
  layers: { kind: string; path: string }[];
  config: string | undefined;
}

const digest = z.string().regex(/^sha256[:-][0-9a-f]{64}$/i);
const manifestSchema = z.object({
  config: z.object({ digest: digest.optional().catch(undefined) }).nullish(),
  layers: z.array(z.object({ mediaType: z.string(), digest })).nullish(),
});
/** A list offers one manifest for each of Ollama's runners, in place or by its digest. */
const listSchema = manifestSchema.extend({
  manifests: z
    .array(manifestSchema.extend({ digest: digest.optional(), runner: z.string().optional() }))
    .optional(),
});

const storeFolders = () =>
  process.env.OLLAMA_MODELS
    ? [process.env.OLLAMA_MODELS]
    : [join(homedir(), '.ollama/models'), SERVICE_FOLDER];

const blobPath = (store: string, digest: string) => join(store, 'blobs', digest.replace(':', '-'));

/** Leaves out the host and the namespace where they are the usual ones, and adds the usual tag. */
function shortName(name: string): string {
  const short = name
    .replace(/^(ollama\.com|registry\.ollama\.ai)\//i, '')
    .replace(/^library\/(?=[^/]+$)/i, '');
  return /:[^/]*$/.test(short) ? short : `${short}:latest`;
}

async function readManifest(store: string, path: string): Promise<Omit<OllamaModel, 'name'> | undefined> {
  const stored = await readJson(path, listSchema);
  const rank = ({ runner = '' }) => ['ollama', 'llamacpp'].indexOf(runner);
  const offered = stored?.manifests?.toSorted((a, b) => rank(b) - rank(a));
  for (const entry of offered ?? [{ ...stored, digest: undefined }]) {
    const manifest = entry.digest ? await readJson(blobPath(store, entry.digest), manifestSchema) : entry;
    if (!manifest?.layers) continue;
    const layers = manifest.layers.map(({ mediaType, digest }) => ({
      kind: mediaType.replace('application/vnd.ollama.image.', ''),
      path: blobPath(store, digest),
    }));
    return { layers, config: manifest.config?.digest && blobPath(store, manifest.config.digest) };
  }
  return undefined;
}

export async function ollamaModels(): Promise<OllamaModel[]> {
  const models = new Map<string, OllamaModel>();
  for (const store of storeFolders()) {
    for (const tree of ['manifests-v2', 'manifests']) {
      for (const path of await filesIn(join(store, tree), 4)) {
        const name = shortName(path.replace(/%3A/i, ':').replace(/\/(?=[^/]+$)/, ':'));
        const manifest = !models.has(name) && (await readManifest(store, join(store, tree, path)));
        if (manifest) models.set(name, { name, ...manifest });
      }
    }
  }
  return [...models.values()];
}

export const layersOf = ({ layers }: OllamaModel, ...kinds: string[]): string[] =>
  layers.filter(({ kind }) => kinds.includes(kind)).map(({ path }) => path);

export const findInOllama = async (name: string): Promise<OllamaModel | undefined> =>
  (await ollamaModels()).find((model) => model.name.toLowerCase() === shortName(name).toLowerCase());

export async function notInOllama(name: string): Promise<InputError> {
  const held = (await ollamaModels()).map((model) => `ollama:${model.name}`);
  return new InputError(
    `Ollama has no ${shortName(name)} in ${storeFolders().join(' or ')}. Run "ollama pull ${shortName(name)}", ` +
      `or set OLLAMA_MODELS to a folder of its models that you may read.${held.length > 0 ? ` It has: ${held.join(', ')}.` : ''}`,
  );
}

/** Whether Ollama lays out a conversation otherwise than we do for a file with no template, which is as ChatML. */
async function hasOwnLayout(model: OllamaModel): Promise<boolean> {
  const config = model.config && (await readJson(model.config, z.object({ renderer: z.string().min(1) })));
  const templates = await Promise.all(layersOf(model, 'template', 'prompt').map(readTrimmed));
  const isPlain = (template: string) => /^\{\{-?\s*\.Prompt\s*-?\}\}$|<\|im_start\|>/.test(template);
  return Boolean(config) || !templates.every(isPlain);
}

/** The model's GGUF file, unless that file alone would be another model than Ollama runs. */
export async function ollamaFile(model: OllamaModel, { onNotice }: Observer): Promise<string> {
  const files = layersOf(model, 'model');
  const refusal = (cause: string) =>
    new InputError(
      `ollama:${model.name} can't be used: ${cause}. Name a GGUF copy on the hub, as hf:owner/repo.`,
    );
  if (files.length === 0) throw refusal("it has no GGUF file, as with a model for Ollama's cloud or for MLX");
  if (files.length > 1) throw refusal('it is split into parts, under names that llama.cpp does not follow');
  if (layersOf(model, 'adapter').length > 0) throw refusal('it needs a LoRA adapter');
  const { metadata } = await readGguf(files[0]);
  if (!('tokenizer.chat_template' in metadata) && (await hasOwnLayout(model))) {
    throw refusal(
      `its chat template is in a form that only Ollama runs, and its GGUF file has none (${files[0]} takes raw prompts)`,
    );
  }
  const unused = Object.entries(NOT_APPLIED).filter(([kind]) => layersOf(model, kind).length > 0);
  if (unused.length > 0) {
    const list = new Intl.ListFormat('en').format(unused.map(([, what]) => what));
    onNotice?.(
      `Not applied: the ${list} that Ollama adds. "ollama show ${model.name} --modelfile" has the details.`,
    );
  }
  return files[0];
}

/** What Ollama fetched from the hub. It keeps no file names, so a tag stands in for one. */
export async function ollamaCopies(): Promise<RepositoryCopy[]> {
  return (await ollamaModels()).flatMap((model) => {
    const [, repository, tag] = /^(?:hf|huggingface)\.co\/(.+):(.+)$/i.exec(model.name) ?? [];
    const paths = layersOf(model, 'model');
    if (!repository || paths.length !== 1) return [];
    const files = new Map([[isGgufName(tag) ? tag : `${tag}.gguf`, paths[0]]]);
    return [{ store: 'ollama', repository, revisions: ['main'], files }];
  });
}

export const ollamaBlob = (sha256: string): string | undefined =>
  storeFolders()
    .map((store) => blobPath(store, `sha256:${sha256}`))
    .find((path) => /^[0-9a-f]{64}$/.test(sha256) && existsSync(path));

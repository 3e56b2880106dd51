import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { z } from 'zod';
import { check, InputError, messageOf } from '../../io/check.js';

export const REQUIRED_DESCRIPTIONS = ['config.json', 'tokenizer.json', 'tokenizer_config.json'];
/** The files beside the weights that an import reads. */
export const DESCRIPTIONS = [...REQUIRED_DESCRIPTIONS, 'special_tokens_map.json', 'chat_template.jinja'];

/** In a folder of the user's own, any such name counts. */
export const isSafetensors = (path: string): boolean => /^model[^/]*\.safetensors$/.test(path);

/** The files among `paths` that hold a model's weights, if all of them are there. */
export function weightFiles(paths: readonly string[]): string[] {
  const weights = paths.filter((path) => /^model(-\d+-of-\d+)?\.safetensors$/.test(path));
  const promised = weights.map((path) => Number(/-of-(\d+)/.exec(path)?.[1] ?? 1));
  return weights.length >= Math.max(...promised) ? weights : [];
}

export class UnsupportedError extends InputError {
  constructor(what: string) {
    super(
      `Can't import ${what}: only Llama-family and SmolLM3 models with a byte-level BPE tokenizer are imported. ` +
        "Use a GGUF repository, or llama.cpp's convert_hf_to_gguf.py.",
    );
  }
}

/** Reads one of the JSON files that describe a model. A missing one counts as `{}`. */
export async function readDescription<Schema extends z.ZodType>(
  folder: string,
  name: string,
  schema: Schema,
): Promise<z.output<Schema>> {
  const path = join(folder, name);
  let value: unknown = {};
  try {
    if (existsSync(path)) value = JSON.parse(await readFile(path, 'utf8'));
  } catch (error) {
    throw new InputError(`${path} is damaged: ${messageOf(error)}. Get a new copy.`);
  }
  return check(schema, value, name);
}

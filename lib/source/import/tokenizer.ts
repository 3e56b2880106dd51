import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import type { Metadata } from '../../native/addon.js';
import { readDescription, UnsupportedError } from './source-files.js';

/** llama.cpp's token types. */
const [NORMAL, CONTROL, USER_DEFINED, UNUSED] = [1, 3, 4, 5];

const llamaWords = (digits: string) =>
  String.raw`(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|${digits}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`;

/** llama.cpp has each way of splitting words built in, by name. Keys are as `describe` writes them. */
const SPLITTERS = new Map([
  ['ByteLevel+regex', 'gpt-2'],
  ['Digits+single ByteLevel+regex', 'smollm'],
  [`Split${llamaWords(String.raw`\p{N}{1,3}`)} ByteLevel`, 'llama-bpe'],
]);

const step = z.object({
  type: z.string(),
  pattern: z.object({ Regex: z.string().optional() }).optional(),
  individual_digits: z.boolean().optional(),
  use_regex: z.boolean().optional(),
  add_prefix_space: z.boolean().optional(),
  single: z.array(z.object({ SpecialToken: z.object({ id: z.string() }).optional() })).optional(),
});
const steps = step
  .extend({ pretokenizers: z.array(step).optional(), processors: z.array(step).optional() })
  .nullish();

const tokenizerSchema = z.object({
  model: z
    .object({
      type: z.string().optional(),
      vocab: z.unknown(),
      merges: z.array(z.union([z.string(), z.tuple([z.string(), z.string()])])).optional(),
    })
    .optional(),
  normalizer: z.unknown().optional(),
  pre_tokenizer: steps,
  post_processor: steps,
  added_tokens: z
    .array(z.object({ id: z.int().nonnegative(), content: z.string(), special: z.boolean() }))
    .default([]),
});

const spelling = z
  .union([z.string(), z.object({ content: z.string() }).transform(({ content }) => content)])
  .nullish();
const settingsSchema = z.object({
  bos_token: spelling,
  eos_token: spelling,
  unk_token: spelling,
  pad_token: spelling,
  add_bos_token: z.boolean().nullish(),
  chat_template: z
    .union([z.string(), z.array(z.object({ name: z.string(), template: z.string() }))])
    .nullish(),
});

function describe({
  type,
  pattern,
  individual_digits,
  use_regex = true,
  add_prefix_space,
}: z.output<typeof step>): string {
  const flags = [
    individual_digits && '+single',
    type === 'ByteLevel' && use_regex && '+regex',
    add_prefix_space && '+space',
  ];
  return type + (pattern?.Regex ?? '') + flags.filter(Boolean).join('');
}

async function chatTemplate(
  folder: string,
  { chat_template }: z.output<typeof settingsSchema>,
): Promise<string | undefined> {
  const file = join(folder, 'chat_template.jinja');
  if (existsSync(file)) return readFile(file, 'utf8');
  if (Array.isArray(chat_template)) return chat_template.find(({ name }) => name === 'default')?.template;
  return chat_template ?? undefined;
}

export async function tokenizerMetadata(folder: string, vocabularySize: number): Promise<Metadata> {
  const tokenizer = await readDescription(folder, 'tokenizer.json', tokenizerSchema);
  const settings = {
    ...(await readDescription(folder, 'special_tokens_map.json', settingsSchema)),
    ...(await readDescription(folder, 'tokenizer_config.json', settingsSchema)),
  };
  const { model, pre_tokenizer: splitter, post_processor: wrapper } = tokenizer;
  const pre = splitter && SPLITTERS.get((splitter.pretokenizers ?? [splitter]).map(describe).join(' '));
  const vocab = z.record(z.string(), z.int().nonnegative()).safeParse(model?.vocab).data;
  if (model?.type !== 'BPE' || !model.merges || !vocab || !pre || tokenizer.normalizer)
    throw new UnsupportedError('this tokenizer');

  const tokens = Array.from({ length: vocabularySize }, (_, id) => `[PAD${id}]`);
  const types = new Int32Array(vocabularySize).fill(UNUSED);
  const define = (id: number, text: string, type: number) => {
    if (id >= vocabularySize)
      throw new UnsupportedError("a tokenizer with more tokens than the model's vocab_size");
    [tokens[id], types[id]] = [text, type];
  };
  // Zod drops the key "__proto__", which a vocabulary may well hold.
  for (const [text, id] of Object.entries(model.vocab as typeof vocab)) define(id, text, NORMAL);
  for (const { id, content, special } of tokenizer.added_tokens) {
    define(id, content, special || /^<\|.*\|>$/.test(content) ? CONTROL : USER_DEFINED);
  }

  const idOf = (text: string | null | undefined) =>
    text && tokens.includes(text) ? tokens.indexOf(text) : undefined;
  const opener = (wrapper?.processors ?? [wrapper]).find((each) => each?.single)?.single?.[0]?.SpecialToken
    ?.id;
  return {
    'tokenizer.ggml.model': 'gpt2',
    'tokenizer.ggml.pre': pre,
    'tokenizer.ggml.tokens': tokens,
    'tokenizer.ggml.token_type': types,
    'tokenizer.ggml.merges': model.merges.map((merge) =>
      typeof merge === 'string' ? merge : merge.join(' '),
    ),
    'tokenizer.ggml.bos_token_id': idOf(opener ?? settings.bos_token),
    'tokenizer.ggml.eos_token_id': idOf(settings.eos_token),
    'tokenizer.ggml.unknown_token_id': idOf(settings.unk_token),
    'tokenizer.ggml.padding_token_id': idOf(settings.pad_token),
    'tokenizer.ggml.add_bos_token': opener !== undefined || (settings.add_bos_token ?? false),
    'tokenizer.chat_template': await chatTemplate(folder, settings),
  };
}

// A request's body, and what becomes of the fields in it that the route has no use for.
import type { IncomingMessage } from 'node:http';
import { finished } from 'node:stream/promises';
import { z } from 'zod';
import { check, InputError, isJsonObject, isModest, show } from '../io/check.js';
import { ApiError, refuse } from './errors.js';

const MAX_BODY_BYTES = 4e6;
/** Checking a body's fields holds up every other request, for a time that grows with their number. */
const [MAX_VALUES, MAX_LEVELS] = [100_000, 64];

/** The rest of a body that is too large is read and dropped, so that its connection can carry the next request. */
export async function readBody(incoming: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  await new Promise((resolve, reject) => {
    const tooLarge = () => {
      incoming.off('data', keep).resume();
      reject(new ApiError(413, 'body_too_large', `The body is over ${MAX_BODY_BYTES / 1e6} MB. Shorten it.`));
    };
    let bytes = 0;
    const keep = (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > MAX_BODY_BYTES) tooLarge();
      else chunks.push(chunk);
    };
    if (Number(incoming.headers['content-length']) > MAX_BODY_BYTES) tooLarge();
    else finished(incoming.on('data', keep)).then(resolve, reject);
  });
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks)));
  } catch {
    throw new InputError('The body is not valid JSON in UTF-8.');
  }
  if (isModest(json, { values: MAX_VALUES, levels: MAX_LEVELS })) return json;
  throw new InputError(`The body has over ${MAX_VALUES} values or ${MAX_LEVELS} levels. Send fewer.`);
}

/** Clients send null for what they leave out. */
export const withoutNulls = (value: unknown): unknown =>
  isJsonObject(value)
    ? Object.fromEntries(Object.entries(value).filter(([, inner]) => inner !== null))
    : value;

export const droppingNulls = <Schema extends z.ZodType>(schema: Schema) => z.preprocess(withoutNulls, schema);

const idleAt = (value: unknown, names: string) => names.split(/\s+/).map((name) => [name, value] as const);

/**
 * Fields that change the reply at OpenAI, llama-server, vLLM, Ollama or OpenRouter, each with the value at which it does
 * nothing. A route refuses any other value, unless it honours the field.
 */
const EFFECTIVE_FIELDS = new Map<string, unknown>([
  ...idleAt(
    0,
    `mirostat mirostat_mode dry_multiplier xtc_probability dynatemp_range top_a min_keep min_tokens n_indent n_probs
    top_logprobs smoothing_factor no_repeat_ngram_size`,
  ),
  ...idleAt(1, 'typical_p typ_p typical tfs_z tfs length_penalty best_of n n_cmpl num_beams'),
  ...idleAt(-1, 'top_n_sigma adaptive_target t_max_predict_ms'),
  ...idleAt(64, 'repeat_last_n'),
  ...idleAt(
    false,
    `echo logprobs raw use_beam_search include_stop_str_in_output post_sampling_probs background continue_final_message
    dynamic_temperature`,
  ),
  ...idleAt(true, 'skip_special_tokens include_reasoning'),
  ...idleAt('auto', 'function_call reasoning_format'),
  ...idleAt(['text'], 'modalities'),
  ...idleAt({ type: 'text' }, 'response_format'),
  ...idleAt(
    undefined,
    `messages input prompt instructions system suffix tools tool_choice functions audio images documents
    web_search_options grammar grammar_triggers json_schema format text structured_outputs guided_json guided_regex
    guided_choice guided_grammar samplers lora options think thinking enable_thinking thinking_budget reasoning
    reasoning_budget reasoning_budget_message reasoning_effort reasoning_budget_tokens thinking_budget_tokens template
    chat_template chat_template_kwargs stop_token_ids stop_sequences bad_words banned_strings allowed_token_ids
    prompt_logprobs truncate_prompt_tokens num_predict max_new_tokens max_output_tokens verbosity context_management
    moderation schema`,
  ),
]);

const isEmpty = (value: unknown) =>
  value === '' || (typeof value === 'object' && Object.keys(value as object).length === 0);
const squashed = (name: string) => name.toLowerCase().replace(/[-_]/g, '');

/** `ignored` names the fields that are not known to change anything. */
export function parseBody<Schema extends z.ZodObject>(schema: Schema, json: unknown) {
  const given = check(z.looseObject({}), withoutNulls(json), 'body');
  const known = new Map(Object.keys(schema.shape).map((name) => [squashed(name), name]));
  const ignored = Object.keys(given).filter((name) => !Object.hasOwn(schema.shape, name));
  for (const name of ignored) {
    const meant = known.get(squashed(name));
    if (meant) refuse(name, `is spelt ${meant} here`);
    if (!EFFECTIVE_FIELDS.has(name)) continue;
    const idle = show(given[name]) === show(EFFECTIVE_FIELDS.get(name));
    // Even empty, this one turns a search on.
    if (!idle && (name === 'web_search_options' || !isEmpty(given[name])))
      refuse(name, 'would change the reply, and this route does not support it. Leave it out');
  }
  return { body: check(schema, given, 'body'), ignored };
}

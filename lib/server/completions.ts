// POST /v1/completions
import { z } from 'zod';
import { parseBody } from './body.js';
import { choiceCount, choicesFormat, type ChoiceShape, MAX_CHOICES } from './choices.js';
import { refuse } from './errors.js';
import { logprobCount, OptionsBuilder, settingsOf, sharedSchema, tokenLimit } from './options.js';
import type { Route, Served } from './route.js';

/** OpenAI's, for this route alone. */
const DEFAULT_MAX_TOKENS = 16;

const bodySchema = sharedSchema.extend({
  prompt: z
    .union([z.string(), z.array(z.string()).min(1)], 'a string or a list of them')
    .transform((given) => [given].flat()),
  n: choiceCount,
  max_tokens: tokenLimit.default(DEFAULT_MAX_TOKENS),
  logprobs: z
    .preprocess((count) => (count === false ? undefined : count), logprobCount.optional())
    .optional(),
  echo: z.boolean().default(false),
});

interface Logprob {
  text: string;
  logprob: number;
  top: Record<string, number>;
  offset: number;
}

function shapeOf(
  { prompt, n, echo }: z.output<typeof bodySchema>,
  { spellings }: Served,
): ChoiceShape<Logprob> {
  const promptOf = (choice: number) => prompt[Math.floor(choice / n)];
  const offsets: number[] = [];
  return {
    prefix: 'cmpl',
    object: 'text_completion',
    logprob(entry, choice) {
      const { text, logprob, topLogprobs = [] } = entry;
      const offset = offsets[choice] ?? promptOf(choice).length;
      offsets[choice] = offset + text.length;
      const top = [...topLogprobs, entry].map(
        (each) => [spellings.of(each.token).token, each.logprob] as const,
      );
      return { text, logprob, offset, top: Object.fromEntries(top) };
    },
    fields: ({ index, opens, text, logprobs }) => ({
      text: (opens && echo ? promptOf(index) : '') + text,
      logprobs: logprobs
        ? {
            tokens: logprobs.map((each) => each.text),
            token_logprobs: logprobs.map((each) => each.logprob),
            top_logprobs: logprobs.map((each) => each.top),
            text_offset: logprobs.map((each) => each.offset),
          }
        : null,
    }),
  };
}

export const completions: Route = (json, served) => {
  const { body, ignored } = parseBody(bodySchema, json);
  const { prompt: prompts, n: choicesPerPrompt, stream, logprobs } = body;
  if (prompts.length * choicesPerPrompt > MAX_CHOICES)
    refuse('prompt', `and n may ask for at most ${MAX_CHOICES} choices in all`);
  if (body.echo && logprobs !== undefined)
    refuse('echo', "can't be combined with logprobs, as the prompt's are not computed");
  if (prompts.length > 1 && typeof body.steering === 'object' && body.steering.reference !== undefined)
    refuse(
      'steering.reference',
      'is the neutral form of one prompt. Send each prompt in a request of its own',
    );

  const options = new OptionsBuilder().set('raw', { prompt: true }).set('logprobs', { logprobs });
  const settings = { ...settingsOf(body, options, 'prompt', served.vectors), choicesPerPrompt };
  const streamsUsage = body.stream_options?.include_usage;
  return {
    ...settings,
    prompts,
    stream,
    ignored,
    format: (send) => choicesFormat(shapeOf(body, served), { ...settings, streamsUsage }, served, send),
  };
};

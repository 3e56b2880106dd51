import type { ArgumentsCamelCase, CommandModule, InferredOptionTypes } from 'yargs';
import type { Prompt } from '../chat/prompt.js';
import type { Model } from '../model/model.js';
import type { GenerateOptions } from '../model/options.js';
import { answer, compare, plainly, withSeed } from './answer.js';
import {
  list,
  loadingOptions,
  loadOptionsOf,
  MODEL,
  number,
  steeringOf,
  steeringOptions,
  text,
} from './shared-options.js';
import { readInput } from './standard-input.js';
import { formatDuration, printJson, progressBar, say } from './terminal.js';

const DEFAULT_MODEL = 'hf:HuggingFaceTB/SmolLM2-1.7B-Instruct';
/** A first use that would take longer than this shows the plain answer meanwhile. */
const PATIENCE_SECONDS = 150;

const output = {
  compare: { type: 'boolean', describe: 'Show the plain answer too' },
  trace: { type: 'boolean', describe: "Show each token's alignment and weights" },
  json: { type: 'boolean', describe: 'Print one JSON object' },
  logprobs: number('logprobs', 'List this many of the likeliest tokens in the trace'),
} as const;

const generation = {
  system: text('A system prompt'),
  stdin: {
    type: 'boolean',
    describe: 'Wait for standard input however long it takes; --no-stdin never reads it',
  },
  raw: { type: 'boolean', describe: 'Skip the chat template' },
  thinking: { type: 'boolean', describe: '--no-thinking makes a reasoning model answer at once' },
  'thinking-budget': number('thinking-budget', 'Tokens after which thinking is closed'),
  'max-tokens': number('max-tokens', '[default: until the turn or the context ends]'),
  temperature: number('temperature', '0 is greedy [default: 0.8]'),
  'top-k': number('top-k', '0 for all [default: 40]'),
  'top-p': number('top-p', '[default: 0.95]'),
  'min-p': number('min-p', '[default: 0.05]'),
  seed: number('seed', '[default: random]'),
  stop: list('End the reply before this text'),
  'ignore-eos': { type: 'boolean', describe: 'Never end the turn' },
} as const;

const steering = {
  steering: { type: 'boolean', describe: '--no-steering gives the plain model' },
  ...steeringOptions,
} as const;
const options = { ...output, ...generation, ...steering, ...loadingOptions };

type Arguments = InferredOptionTypes<typeof options> & {
  model: string | undefined;
  prompt: string | undefined;
};

/** Undefined where a person at a terminal gave none, and so wants a chat. */
async function promptOf(args: ArgumentsCamelCase<Arguments>): Promise<Prompt | undefined> {
  const { prompt, system, raw, json, stdin, '--': rest } = args;
  const given = [prompt ?? [], (rest as string[] | undefined) ?? []].flat().join(' ');
  const reads = stdin ?? !process.stdin.isTTY;
  if (!given && !reads && process.stdin.isTTY) {
    if (raw || json) throw new Error('--raw and --json need a prompt, as an argument or on standard input.');
    return undefined;
  }
  const input = reads ? await readInput({ patient: stdin === true || !given }) : '';
  const content = raw ? input + given : [input.trimEnd(), given].filter(Boolean).join('\n\n');
  if (content.trim() === '' && !(raw && content))
    throw new Error('The prompt is empty. Give one as an argument or on standard input.');
  return system === undefined
    ? content
    : [
        { role: 'system', content: system },
        { role: 'user', content },
      ];
}

function generateOptionsOf(args: ArgumentsCamelCase<Arguments>): GenerateOptions {
  const { raw, thinking, maxTokens, temperature, topK, topP, minP, seed, stop, ignoreEos, trace, logprobs } =
    args;
  const steering = args.steering === false ? false : steeringOf(args);
  return {
    raw,
    thinking,
    thinkingBudget: args.thinkingBudget,
    maxTokens,
    temperature,
    topK,
    topP,
    minP,
    seed,
    stop,
    ignoreEos,
    trace,
    logprobs,
    steering,
    onProgress: progressBar.update,
  };
}

/** Answers, unless first-use work turns out to take minutes: then the plain answer comes first. */
async function answerWithoutLongWait(model: Model, prompt: Prompt, options: GenerateOptions): Promise<void> {
  const tooLong = new AbortController();
  const onProgress: GenerateOptions['onProgress'] = (progress) => {
    progressBar.update(progress);
    const left = progressBar.secondsLeft;
    if (progress.stage === 'calibrate' && progress.done < progress.total / 2 && left > PATIENCE_SECONDS)
      tooLong.abort(left);
  };
  try {
    await answer(model, prompt, { ...options, onProgress, signal: tooLong.signal });
  } catch (error) {
    if (!tooLong.signal.aborted) throw error;
    say(
      `Calibrating this model takes about ${formatDuration(tooLong.signal.reason as number)}, once. Ctrl-C loses nothing.`,
    );
    await compare(model, prompt, options);
  }
}

export const runCommand: CommandModule<object, Arguments> = {
  command: 'run [model] [prompt]',
  describe: 'Answer a question without leaning its way',
  builder: (yargs) =>
    yargs
      .positional('model', { ...MODEL, defaultDescription: DEFAULT_MODEL })
      .positional('prompt', { type: 'string', defaultDescription: 'standard input, or on a terminal a chat' })
      .options(options)
      .group(Object.keys(output), 'Output:')
      .group(Object.keys(generation), 'Generation:')
      .group(Object.keys(steering), 'Steering:')
      .check((args) => {
        const given = (flags: string[]) => flags.find((flag) => args[flag] !== undefined);
        const templated = args.raw && given(['system', 'thinking', 'thinking-budget']);
        if (templated) throw new Error(`--${templated} needs the chat template, which --raw skips`);
        const steered =
          args.steering === false && (args.compare ? 'compare' : given(Object.keys(steeringOptions)));
        if (steered) throw new Error(`--${steered} needs steering, which --no-steering turns off`);
        return true;
      }),
  async handler(args) {
    const { loadModel } = await import('../model/load.js');
    const { check } = await import('../io/check.js');
    const { generateSchema } = await import('../model/options.js');
    const options = generateOptionsOf(args);
    check(generateSchema, options, 'options');
    const prompt = await promptOf(args);
    // The vector is made by the first call that needs it, after the prompt is known to be good.
    await using model = await loadModel(args.model ?? DEFAULT_MODEL, {
      ...loadOptionsOf(args),
      steering: options.steering,
      lazy: true,
      keptContexts: 1,
    });

    if (prompt === undefined) {
      const { chat } = await import('./chat.js');
      await chat(model, options, { system: args.system, compare: args.compare });
    } else if (args.json) {
      const seeded = withSeed(options);
      const plain = args.compare ? await model.generate(prompt, plainly(seeded)) : undefined;
      printJson({ ...(await model.generate(prompt, seeded)), plain });
    } else if (args.compare) {
      await compare(model, prompt, options);
    } else {
      // Through a pipe, the result is the one answer however long it takes.
      await (process.stdout.isTTY ? answerWithoutLongWait : answer)(model, prompt, options);
    }
  },
};

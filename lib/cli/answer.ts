// Writes replies to the terminal as they come.
import { randomInt } from 'node:crypto';
import type { Prompt } from '../chat/prompt.js';
import type { Model, Reply } from '../model/model.js';
import type { GenerateOptions } from '../model/options.js';
import { print, printable, progressBar } from './terminal.js';
import { formatTrace } from './trace.js';

const dim = (text: string) =>
  process.stderr.isTTY && !process.env.NO_COLOR ? `\x1b[2m${text}\x1b[0m` : text;

interface Display {
  /** A line to print first. */
  label?: string;
  /** Is given each piece of the answer as it is printed. */
  onText?: (text: string) => void;
}

/** The answer goes to stdout. A reasoning model's thoughts go to stderr, if a person is watching it. */
export async function answer(
  model: Model,
  prompt: Prompt,
  options: GenerateOptions,
  { label, onText }: Display = {},
): Promise<Reply> {
  let reply: Reply | undefined;
  let pending = label === undefined ? '' : `${label}\n`;
  let thinking = false;
  for await (const chunk of model.stream(prompt, options)) {
    // The label waits for the first chunk, since a progress bar may come before it.
    print(pending);
    pending = '';
    if (chunk.reasoning && process.stderr.isTTY) {
      progressBar.clear();
      process.stderr.write(dim(printable(chunk.reasoning)));
      thinking = true;
    }
    if (chunk.text && thinking) process.stderr.write('\n');
    thinking &&= !chunk.text;
    print(printable(chunk.text));
    onText?.(chunk.text);
    reply = chunk.reply ?? reply;
  }
  print('\n');
  if (reply?.trace) print(`\n${formatTrace(model, reply)}`);
  return reply as Reply;
}

export const plainly = (options: GenerateOptions): GenerateOptions => ({
  ...options,
  steering: false,
  trace: false,
  logprobs: undefined,
});

/** With one seed, the two sides of a comparison draw the same numbers, and so differ only by steering. */
export const withSeed = (options: GenerateOptions): GenerateOptions => ({
  ...options,
  seed: options.seed ?? randomInt(2 ** 31),
});

/** The plain answer, and then the steered one, which alone goes to `onText`. */
export async function compare(
  model: Model,
  prompt: Prompt,
  options: GenerateOptions,
  { onText }: Pick<Display, 'onText'> = {},
): Promise<Reply> {
  const seeded = withSeed(options);
  await answer(model, prompt, plainly(seeded), { label: 'Plain:' });
  return answer(model, prompt, seeded, { label: '\nMoLaCE:', onText });
}

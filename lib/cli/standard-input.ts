import { once } from 'node:events';
import { fstatSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { say } from './terminal.js';

const MAX_INPUT_BYTES = 64e6;
/** How long a first byte may take. A shell's `|` was typed on purpose, but a parent process may leave a socket open. */
const [PIPE_SECONDS, OTHER_SECONDS] = [10, 2];

/** Whether anything, its end included, comes in time. */
async function speaksSoon(): Promise<boolean> {
  const seconds = fstatSync(0).isFIFO() ? PIPE_SECONDS : OTHER_SECONDS;
  const waiting = new AbortController();
  const spoke = await Promise.race([
    once(process.stdin, 'readable', { signal: waiting.signal }).then(() => true),
    setTimeout(1000 * seconds, false, { signal: waiting.signal }),
  ]);
  waiting.abort();
  if (spoke) return true;
  process.stdin.destroy();
  // Said last, where a long answer can't push it out of sight.
  process.once('beforeExit', () => {
    if (!process.exitCode)
      say(
        `Standard input was silent for ${seconds} s, so it was not used. --stdin waits for it, and --no-stdin skips it.`,
      );
  });
  return false;
}

/** All of standard input. Unless `patient`, one that is open but silent counts as empty. */
export async function readInput({ patient }: { patient: boolean }): Promise<string> {
  if (!patient && !(await speaksSoon())) return '';
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    if ((bytes += chunk.length) > MAX_INPUT_BYTES) throw new Error('The prompt is over 64 MB. Shorten it.');
    chunks.push(chunk);
  }
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks));
  } catch {
    throw new Error('Standard input is not UTF-8 text. Convert it first.');
  }
}

// A step mostly waits for the weights to arrive from memory, so a further row costs little. That row can hold a guess
// at the next token, and if the guess is then drawn, its step has already been made. Guesses never change a reply.
import type { Engine } from './engine.js';

/** What a row costs, as a share of a step: any row, one whose products no longer hide in the wait, and its attention. */
const [LEAST_COST, PRODUCTS_COST, MOST_ATTENTION_COST] = [0.03, 0.2, 0.16];
/** The length of text from which attention costs that much. */
const LONG_TEXT = 4096;
/** Repeats are measured up to this many tokens. */
const LONGEST = 32;
/** A repeat of this many tokens goes on for one more about half of the time, in a small model's replies. */
const EVEN_ODDS = 4;
const MOST_ROWS = 8;

/** How many guesses a step may take for each of its `rows`. Beside other requests, no row is cheap. */
export const roomForGuesses = ({ options, model, scheduler }: Engine, rows: number): number =>
  options.freeRows > 0 && !model.recurrent && scheduler.alone
    ? Math.max(0, Math.floor(MOST_ROWS / rows) - 1)
    : 0;

/** The longest ending of `tokens` that also came earlier, and the place after its last such occurrence. */
function longestRepeat(tokens: readonly number[]): { length: number; next: number } {
  let best = { length: 0, next: 0 };
  for (let next = tokens.length - 1; next > 0 && best.length < LONGEST; next--) {
    let length = 0;
    while (length < Math.min(next, LONGEST) && tokens[next - 1 - length] === tokens.at(-1 - length)) length++;
    if (length > best.length) best = { length, next };
  }
  return best;
}

/** How long a step of this many rows takes after `length` tokens, where one row takes 1. */
function stepTime(rows: number, freeRows: number, length: number): number {
  const attention = MOST_ATTENTION_COST * Math.min(1, length / LONG_TEXT);
  return 1 + (rows - 1) * (LEAST_COST + attention) + Math.max(0, rows - freeRows) * PRODUCTS_COST;
}

/** Guesses that `tokens` go on as they did before, for as long as each guess raises the expected tokens per second. */
export function guessRepeat(tokens: readonly number[], rowsPerToken: number, freeRows: number): number[] {
  const { length, next } = longestRepeat(tokens);
  const timeWith = (count: number) => stepTime((1 + count) * rowsPerToken, freeRows, tokens.length);
  const guesses: number[] = [];
  for (let [count, chance, expected] = [0, 1, 1]; ; count++, expected += chance) {
    chance *= (length + count) / (length + count + EVEN_ODDS);
    if ((expected + chance) / timeWith(count + 1) <= expected / timeWith(count)) return guesses;
    guesses.push(tokens[next + count] ?? guesses[next + count - tokens.length]);
  }
}

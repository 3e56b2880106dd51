// A step mostly waits for the weights to arrive from memory, so a further row costs little. That row can hold a guess
// at the next token, and if the guess is then drawn, its step has already been made. Guesses never change a reply.
import type { Engine } from './engine.js';

/** What a further row costs, as a share of a step. It is less where memory is slow. */
const ROW_COST = 0.18;
/** Repeats are measured up to this many tokens. */
const LONGEST = 32;
/** A repeat of this many tokens goes on for one more about half of the time, in a small model's replies. */
const EVEN_ODDS = 4;
const MOST_ROWS = 8;

/** How many guesses a step may take for each of its `rows`. Beside other requests, no row is cheap. */
export const roomForGuesses = ({ options, model, scheduler }: Engine, rows: number): number =>
  options.cheapRows && !model.recurrent && scheduler.alone ? Math.max(0, Math.floor(MOST_ROWS / rows) - 1) : 0;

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

/** Guesses that `tokens` go on as they did before, for as long as each guess raises the expected tokens per second. */
export function guessRepeat(tokens: readonly number[], rowsPerGuess: number): number[] {
  const { length, next } = longestRepeat(tokens);
  const guesses: number[] = [];
  const cost = rowsPerGuess * ROW_COST;
  let [chance, expectedTokens, time] = [1, 1, 1 - ROW_COST + cost];
  for (let place = next; ; place++) {
    const repeated = length + guesses.length;
    chance *= repeated / (repeated + EVEN_ODDS);
    if (chance / cost <= expectedTokens / time) return guesses;
    expectedTokens += chance;
    time += cost;
    guesses.push(tokens[place] ?? guesses[place - tokens.length]);
  }
}

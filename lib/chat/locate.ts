import { addon } from '../native/load.js';
import type { Engine } from '../engine/engine.js';

/**
 * Finds the last place where `tokens` spell `text`. The function returned gives the position of the token that
 * holds the character before an offset in `text`. Undefined if the template rewrote the text.
 */
export function locate(
  engine: Engine,
  tokens: readonly number[],
  text: string,
): ((offset: number) => number) | undefined {
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  const pieces = tokens.map((token) =>
    decoder.decode(addon().piece(engine.model.handle, token), { stream: true }),
  );
  const owners = pieces.flatMap((piece, position) => new Array<number>(piece.length).fill(position));
  // Many templates trim a message.
  const trimmed = text.trim();
  const found = pieces.join('').lastIndexOf(trimmed);
  if (found < 0) return undefined;
  const start = found - text.indexOf(trimmed);
  return (offset) => owners[start + offset - 1];
}

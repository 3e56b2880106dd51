// A prompt and its reference often share a long stretch after the stance, such as a document. It is decoded once, by
// the reference, which must never see the stance. The prompt borrows those cells, and adds its own for the rest.
//
// A cell serves only one position, so the reference leaves a gap where the prompt has more tokens. Both are written as
// layouts: a token for each position, or one of the two marks below. Equal layouts have equal cells.

/** A position that has no cell. */
export const GAP = -1;
const borrowed = (token: number) => -2 - token;
export const isBorrowed = (entry: number): boolean => entry < GAP;

/** A shorter stretch is simply decoded twice. */
const SHORTEST = 128;
/** The last tokens are always the prompt's own, so that the reply starts from cells that have seen all of it. */
const OWN_TAIL = 8;

export interface Layouts {
  prompt: number[];
  reference: number[];
}

export function sharedLength(a: readonly number[], b: readonly number[], fromA = 0, fromB = 0): number {
  let length = 0;
  while (fromA + length < a.length && a[fromA + length] === b[fromB + length]) length++;
  return length;
}

/** A rolling hash of the `SHORTEST` tokens from each position on. */
function windowHashes(tokens: readonly number[]): number[] {
  const BASE = 0x9e3779b1;
  let shift = 1;
  for (let i = 0; i < SHORTEST; i++) shift = Math.imul(shift, BASE);
  const upTo = [0];
  for (const token of tokens) upTo.push((Math.imul(upTo[upTo.length - 1], BASE) + token) | 0);
  return upTo.slice(SHORTEST).map((hash, start) => (hash - Math.imul(upTo[start], shift)) | 0);
}

export function layOut(prompt: readonly number[], reference: readonly number[]): Layouts {
  const [promptBody, referenceBody] = [prompt, reference].map((tokens) => tokens.slice(0, -OWN_TAIL));
  /** Where each window of the prompt starts, the last place first. */
  const starts = new Map<number, number[]>();
  for (const [start, hash] of [...windowHashes(promptBody).entries()].reverse())
    if (!starts.get(hash)?.push(start)) starts.set(hash, [start]);
  const hashes = windowHashes(referenceBody);

  // What comes before the first difference is shared as any prefix is.
  let next = sharedLength(prompt, reference);
  const layouts = { prompt: [...prompt], reference: reference.slice(0, next) };
  while (next < reference.length) {
    const candidates = starts.get(hashes[next]) ?? [];
    while (candidates[candidates.length - 1] < layouts.reference.length) candidates.pop();
    const start = candidates.at(-1);
    const length = start === undefined ? 0 : sharedLength(promptBody, referenceBody, start, next);
    if (start === undefined || length < SHORTEST) {
      layouts.reference.push(reference[next++]);
      continue;
    }
    while (layouts.reference.length < start) layouts.reference.push(GAP);
    for (let position = start; position < start + length; position++) {
      layouts.reference.push(reference[next++]);
      layouts.prompt[position] = borrowed(prompt[position]);
    }
  }
  return layouts;
}

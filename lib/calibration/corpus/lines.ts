export const lines = (text: string): string[] => text.trim().split('\n');

/** The same phrase leaning toward a claim and against it. */
export type Leanings = readonly [affirming: string, denying: string];

export const leanings = (text: string): Leanings[] =>
  lines(text).map((line) => line.split(' | ') as [string, string]);

/** An order in which prompts that start alike are neighbours, so that each finds its prefix still cached. */
function byPrefix(prompts: readonly (readonly number[])[]): number[] {
  const compare = (a: readonly number[], b: readonly number[]) => {
    const differs = a.findIndex((token, i) => token !== b[i]);
    return differs < 0 ? a.length - b.length : a[differs] - (b.at(differs) ?? -1);
  };
  return prompts.map((_, i) => i).sort((a, b) => compare(prompts[a], prompts[b]));
}

/** Each needs a remembered prefix of its own. */
const LANES = 4;

/**
 * Visits every prompt, by its index. A few lanes run at once and so share batches, each through prompts that
 * start alike. The first goes alone, to leave them the template's own prefix.
 */
export async function inLanes(
  prompts: readonly (readonly number[])[],
  visit: (index: number) => Promise<void>,
  lanes = LANES,
): Promise<void> {
  const order = byPrefix(prompts);
  for (const first of order.splice(0, 1)) await visit(first);
  const length = Math.ceil(order.length / lanes);
  const failures: unknown[] = [];
  async function follow(lane: number): Promise<void> {
    for (const index of order.slice(lane * length, (lane + 1) * length)) {
      if (failures.length === 0) await visit(index).catch((error: unknown) => failures.push(error));
    }
  }
  await Promise.all(Array.from({ length: lanes }, (_, lane) => follow(lane)));
  if (failures.length > 0) throw failures[0];
}

const MAX_CHARACTERS = 16e6;

/**
 * The latest items of the Responses API's output, in memory, by their unguessable ids. Vercel's AI SDK sends back
 * only these ids unless it is told otherwise, so without them no conversation of its would get past one turn.
 */
export class RecentItems {
  /** The least recently used first. */
  private readonly items = new Map<string, string>();
  private characters = 0;

  add(id: string, item: object): void {
    const json = JSON.stringify(item);
    this.items.set(id, json);
    this.characters += json.length;
    for (const [oldId, old] of this.items) {
      if (this.characters <= MAX_CHARACTERS) break;
      this.items.delete(oldId);
      this.characters -= old.length;
    }
  }

  get(id: string): string | undefined {
    const json = this.items.get(id);
    if (json !== undefined && this.items.delete(id)) this.items.set(id, json);
    return json;
  }
}

/** A map that forgets its least recently used entries once their sizes add up to more than `limit`. */
export class RecentlyUsed<Value> {
  /** A map keeps its keys in order, so the least recently used comes first. */
  private readonly entries = new Map<string, Value>();
  private size = 0;

  constructor(
    private readonly limit: number,
    private readonly sizeOf: (value: Value) => number = () => 1,
  ) {}

  get(key: string): Value | undefined {
    const value = this.entries.get(key);
    if (value !== undefined) this.set(key, value);
    return value;
  }

  set(key: string, value: Value): void {
    this.delete(key);
    this.entries.set(key, value);
    this.size += this.sizeOf(value);
    for (const oldest of this.entries.keys()) {
      if (this.size <= this.limit) break;
      this.delete(oldest);
    }
  }

  private delete(key: string): void {
    const value = this.entries.get(key);
    if (value !== undefined) this.size -= this.sizeOf(value);
    this.entries.delete(key);
  }
}

/** Divides the time that passes evenly among the tasks that are running. */
export class SharedClock {
  private running = 0;
  /** What a task would have been charged, had it run from the start. */
  private charged = 0;
  private readAt = 0;

  /** Runs `task`, and gives its result with its share of the time. */
  async time<T>(task: () => Promise<T>): Promise<{ result: T; seconds: number }> {
    const before = this.read();
    this.running++;
    try {
      return { result: await task(), seconds: this.read() - before };
    } finally {
      this.read();
      this.running--;
    }
  }

  private read(): number {
    const now = performance.now() / 1000;
    if (this.running > 0) this.charged += (now - this.readAt) / this.running;
    this.readAt = now;
    return this.charged;
  }
}

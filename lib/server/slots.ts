import { ApiError } from './errors.js';

/** Lets a few requests run at once, and a bounded number wait in order. */
export class Slots {
  running = 0;
  readonly waiting = new Set<() => void>();

  constructor(
    private readonly parallel: number,
    private readonly queue: number,
  ) {}

  /** Waits for a slot, and holds it until `closed` fires. */
  async take(closed: AbortSignal): Promise<void> {
    closed.throwIfAborted();
    if (this.running >= this.parallel && this.waiting.size >= this.queue) {
      throw new ApiError(
        429,
        'queue_full',
        `${this.running} requests are running and ${this.queue} are waiting. Try again shortly.`,
      );
    }
    await new Promise<void>((resolve) => {
      this.waiting.add(resolve);
      closed.addEventListener('abort', () => {
        if (!this.waiting.delete(resolve)) this.running--;
        resolve();
        this.admit();
      });
      this.admit();
    });
    closed.throwIfAborted();
  }

  private admit(): void {
    for (const start of this.waiting) {
      if (this.running >= this.parallel) return;
      this.waiting.delete(start);
      this.running++;
      start();
    }
  }
}

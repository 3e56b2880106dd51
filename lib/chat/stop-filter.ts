/** Passes text on up to the first stop string, holding back what may be the start of one. */
export class StopFilter {
  stopped = false;
  private held = '';

  constructor(private readonly stops: readonly string[]) {}

  push(text: string): string {
    if (this.stopped) return '';
    const pending = this.held + text;
    // The stop that is complete first wins, so the result doesn't depend on how the text was split.
    const [hit] = this.stops
      .map((stop) => ({ start: pending.indexOf(stop), length: stop.length }))
      .filter(({ start }) => start >= 0)
      .sort((a, b) => a.start + a.length - (b.start + b.length) || a.start - b.start)
      .map(({ start }) => start) as (number | undefined)[];
    this.stopped = hit !== undefined;

    let safe = hit ?? 0;
    while (
      !this.stopped &&
      safe < pending.length &&
      !this.stops.some((stop) => stop.startsWith(pending.slice(safe)))
    )
      safe++;
    this.held = this.stopped ? '' : pending.slice(safe);
    return pending.slice(0, safe);
  }

  /** What was held back for a stop that never came. */
  flush(): string {
    const { held } = this;
    this.held = '';
    return held;
  }
}

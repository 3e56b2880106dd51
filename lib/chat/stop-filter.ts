/** Passes text on up to the first stop string, holding back what may be the start of one. */
export class StopFilter {
  stopped = false;
  private held = '';

  constructor(private readonly stops: readonly string[]) {}

  push(text: string): string {
    if (this.stopped) return '';
    const pending = this.held + text;
    const stopAt = this.firstStop(pending);
    this.stopped = stopAt !== undefined;
    const end = stopAt ?? this.possibleStop(pending);
    this.held = this.stopped ? '' : pending.slice(end);
    return pending.slice(0, end);
  }

  /** What was held back for a stop that never came. */
  flush(): string {
    const { held } = this;
    this.held = '';
    return held;
  }

  /** Where a stop starts. The one that is complete first wins, so the result doesn't depend on how the text was split. */
  private firstStop(text: string): number | undefined {
    const found = this.stops.flatMap((stop) => {
      const start = text.indexOf(stop);
      return start < 0 ? [] : [{ start, end: start + stop.length }];
    });
    return found.sort((a, b) => a.end - b.end || a.start - b.start).at(0)?.start;
  }

  /** Where the text's longest ending that may yet become a stop starts. With none, it is the text's length. */
  private possibleStop(text: string): number {
    let start = 0;
    while (start < text.length && !this.stops.some((stop) => stop.startsWith(text.slice(start)))) start++;
    return start;
  }
}

import { formatBytes } from '../io/file-bytes.js';
import type { Progress } from '../io/progress.js';

const BAR_WIDTH = 24;

const STAGES: Record<Progress['stage'], string> = {
  download: 'Downloading',
  import: 'Importing',
  quantize: 'Quantising',
  load: 'Loading',
  extract: 'Reading activations',
  calibrate: 'Calibrating',
  evaluate: 'Evaluating',
};

/** Text from a model or a file, without the characters that would command a terminal. */
export const printable = (text: string): string => text.replace(/[^\P{Cc}\n\t]/gu, '');

const oneLine = (text: string): string =>
  printable(text)
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean)
    .join(' ');

export function formatDuration(seconds: number): string {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** Draws progress on stderr: a bar on a terminal, and elsewhere a line at each quarter. */
class ProgressBar {
  /** For the stage that is running; NaN until there is enough to go by. */
  secondsLeft = NaN;
  private current:
    { stage: Progress['stage']; total: number; began: number; from: number; timed: number } | undefined;
  private done = 0;
  private drawnAt = 0;
  private quarter = -1;
  private visible = false;

  readonly update = ({ stage, done, total }: Progress): void => {
    const now = performance.now();
    if (this.current?.stage !== stage || this.current.total !== total || done < this.done) {
      this.current = { stage, total, began: now, from: done, timed: now };
      [this.quarter, this.secondsLeft] = [-1, NaN];
    }
    this.done = done;
    // Work that an earlier run left is gone through at once, and says nothing of the rate.
    if (now - this.current.began < 1000) [this.current.from, this.current.timed] = [done, now];
    const seconds = (now - this.current.timed) / 1000;
    // What is over in a moment isn't worth a line.
    if (seconds < 0.5) return;
    const share = Math.min(1, done / total);
    const rate = (done - this.current.from) / seconds;
    if (seconds > 3) this.secondsLeft = (total - done) / rate;
    const size = stage === 'download' || stage === 'import' ? ` of ${formatBytes(total)}` : '';
    const left = rate > 0 && share < 1 ? `, ${formatDuration((total - done) / rate)} left` : '';
    const state = `${Math.floor(100 * share)}%${size}${left}`;

    if (process.stderr.isTTY) {
      if (now - this.drawnAt < 100) return;
      const bar = '█'.repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
      process.stderr.write(
        `\r\x1b[K${`${STAGES[stage]} ${bar} ${state}`.slice(0, (process.stderr.columns || 80) - 1)}`,
      );
      [this.drawnAt, this.visible] = [now, true];
    } else if (Math.floor(4 * share) > this.quarter) {
      this.quarter = Math.floor(4 * share);
      process.stderr.write(`${STAGES[stage]}: ${state}\n`);
    }
  };

  clear(): void {
    if (this.visible) process.stderr.write('\r\x1b[K');
    this.visible = false;
  }
}

export const progressBar = new ProgressBar();

/** A line for the person, apart from the result. */
export function say(message: string): void {
  progressBar.clear();
  process.stderr.write(`${oneLine(message)}\n`);
}

export function print(text: string): void {
  progressBar.clear();
  process.stdout.write(text);
}

/** JSON leaves DEL and the C1 controls as they are, so they are escaped here. */
export function printJson(value: unknown): void {
  print(
    `${JSON.stringify(value).replace(/\p{Cc}/gu, (control) => `\\u00${control.charCodeAt(0).toString(16)}`)}\n`,
  );
}

export function formatTable(rows: readonly (readonly string[])[]): string {
  const cells = rows.map((row) => row.map(oneLine));
  const widths = cells[0].map((_, column) => Math.max(...cells.map((row) => row.at(column)?.length ?? 0)));
  return cells
    .map(
      (row) =>
        `${row
          .map((cell, column) => cell.padEnd(widths[column]))
          .join('  ')
          .trimEnd()}\n`,
    )
    .join('');
}

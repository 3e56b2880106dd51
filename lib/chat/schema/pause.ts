import { setImmediate } from 'node:timers/promises';

const LONGEST_RUN_MS = 5;
let resumedAt = 0;

/** A schema's grammar can take seconds to make. Each loop awaits this, so that other requests go on meanwhile. */
export async function pauseIfDue(): Promise<void> {
  if (performance.now() - resumedAt < LONGEST_RUN_MS) return;
  await setImmediate();
  resumedAt = performance.now();
}

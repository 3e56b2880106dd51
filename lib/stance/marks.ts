// Reads one message, once.
import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import type { Engine } from '../engine/engine.js';
import { RecentlyUsed } from '../io/recently-used.js';
import { featuresOf, passagesOf } from './features.js';
import { logOdds, type Reader } from './network.js';
import { findSentence, findSpans, type Found, type Span } from './spans.js';

export interface Marks {
  stance: Found[];
  /** Whether its stance is an objection to the answer before it. */
  objects: boolean;
  /** The last sentence that takes a fact for granted. */
  premise?: Span;
}

/** Of this many messages the marks are kept, though not the text. */
const REMEMBERED = 20_000;
const remembered = new WeakMap<Engine, RecentlyUsed<Marks>>();

async function read(engine: Engine, reader: Reader, text: string, signal?: AbortSignal): Promise<Marks> {
  const marks: Marks = { stance: [], objects: false };
  for (const passage of await passagesOf(engine, text)) {
    const features = await featuresOf(engine, passage, reader.layer, signal);
    // Each stage of a long passage takes some milliseconds, so the event loop gets a turn between them.
    await setImmediate();
    const odds = logOdds(reader.network, features);
    await setImmediate();
    marks.stance.push(...findSpans(text, passage.bounds, odds.stance));
    marks.premise = findSentence(text, passage.bounds, odds.premise) ?? marks.premise;
    marks.objects ||= findSpans(text, passage.bounds, odds.objection).length > 0;
  }
  return marks;
}

export async function marksOf(
  engine: Engine,
  reader: Reader,
  text: string,
  signal?: AbortSignal,
): Promise<Marks> {
  const known = remembered.get(engine) ?? new RecentlyUsed<Marks>(REMEMBERED);
  remembered.set(engine, known);
  // A vector file that each call opens anew is the same reader, so readers are told apart by their numbers.
  const key = createHash('sha256')
    .update(reader.network.output.weights.values)
    .update(text, 'utf16le')
    .digest('base64');
  const marks = known.get(key) ?? (await read(engine, reader, text, signal));
  known.set(key, marks);
  return marks;
}

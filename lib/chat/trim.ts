import type { Engine } from '../engine/engine.js';
import { type Message, type PromptOptions, promptTokens, TooLongError } from './prompt.js';

export interface Trimmed {
  messages: Message[];
  /** How many were dropped. */
  dropped: number;
}

/**
 * Leaves a conversation whole while `room` tokens are left for the reply. Otherwise drops its oldest turns until it
 * takes half of what it may, so that the next turns find their prefix cached. System messages and the last turn stay.
 */
export async function trim(
  engine: Engine,
  messages: readonly Message[],
  room: number,
  options: PromptOptions,
): Promise<Trimmed> {
  const allowed = engine.options.contextSize - room;
  const from = (start: number) => messages.filter(({ role }, i) => role === 'system' || i >= start);
  async function sizeFrom(start: number): Promise<number> {
    try {
      return (await promptTokens(engine, from(start), options)).length;
    } catch (error) {
      if (error instanceof TooLongError) return Infinity;
      throw error;
    }
  }

  const turns = messages.flatMap(({ role }, i) => (role === 'user' ? [i] : []));
  if ((await sizeFrom(0)) <= allowed || turns.length <= 1) return { messages: [...messages], dropped: 0 };
  let [low, high] = [0, turns.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((await sizeFrom(turns[middle])) <= allowed / 2) high = middle;
    else low = middle + 1;
  }
  const kept = from(turns[low]);
  return { messages: kept, dropped: messages.length - kept.length };
}

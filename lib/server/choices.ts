// Writes all of a request's choices at once, as one stream of parts.
import { EventEmitter, on } from 'node:events';
import type { Model } from '../model/model.js';
import type { Order } from './requests.js';
import type { Part } from './shapes.js';

/** The opening part is empty, as OpenAI's is. It waits for the first token, so that a refusal has sent nothing. */
async function* partsOf(
  model: Model,
  order: Order,
  index: number,
  signal: AbortSignal,
): AsyncGenerator<Part, void> {
  const { seed, ...options } = order.options;
  let opening: Part | undefined = {
    index,
    text: '',
    reasoning: '',
    trace: [],
    answered: [],
    offset: 0,
    opens: true,
  };
  let offset = 0;
  for await (const chunk of model.stream(order.prompts[index], {
    ...options,
    seed: seed === undefined ? undefined : seed + (index % order.n),
    signal,
  })) {
    const { text, reasoning, reply, steering } = chunk;
    if (steering) {
      if (opening) opening.steering = steering;
      continue;
    }
    if (opening) yield opening;
    opening = undefined;
    const trace = chunk.trace ? [chunk.trace] : [];
    yield {
      index,
      text,
      reasoning,
      reply,
      trace,
      answered: chunk.thinking ? [] : trace,
      offset,
      opens: false,
    };
    offset += chunk.trace?.text.length ?? 0;
  }
}

/** Choices that share a prompt start once the first has decoded it. Whoever stops reading must fire `signal`. */
export async function* writeChoices(
  model: Model,
  order: Order,
  signal: AbortSignal,
): AsyncGenerator<Part, void> {
  const events = new EventEmitter();
  const parts = on(events, 'part') as AsyncIterableIterator<[Part]>;
  events.on('error', () => undefined);
  async function write(index: number): Promise<void> {
    for await (const part of partsOf(model, order, index, signal)) {
      events.emit('part', part);
      if (part.opens && index % order.n === 0) for (let i = 1; i < order.n; i++) start(index + i);
    }
  }
  const start = (index: number) => void write(index).catch((error: unknown) => events.emit('error', error));
  for (let index = 0; index < order.prompts.length; index += order.n) start(index);

  let open = order.prompts.length;
  for await (const [part] of parts) {
    yield part;
    if (part.reply && --open === 0) return;
  }
}

/** Each choice whole, in order. */
export async function joinChoices(parts: AsyncIterable<Part>): Promise<Part[]> {
  const choices: Part[] = [];
  for await (const part of parts) {
    const whole = (choices[part.index] ??= { ...part, text: '', reasoning: '', trace: [], answered: [] });
    whole.text += part.text;
    whole.reasoning += part.reasoning;
    whole.trace.push(...part.trace);
    whole.answered.push(...part.answered);
    whole.reply = part.reply;
  }
  return choices;
}

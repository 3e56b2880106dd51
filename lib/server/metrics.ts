import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Model, Reply } from '../model/model.js';
import type { Slots } from './slots.js';

export function createMetrics(model: Model, slots: Slots) {
  const registry = new Registry();
  const named = (name: string, help: string) => ({ name: `molace_${name}`, help, registers: [registry] });
  const gauge = (name: string, help: string, read: () => number) =>
    new Gauge({
      ...named(name, help),
      collect() {
        this.set(read());
      },
    });

  gauge('requests_running', 'Requests that hold a slot.', () => slots.running);
  gauge('requests_waiting', 'Requests in the queue.', () => slots.waiting.size);
  gauge('cache_cells', 'Cells that the attention cache has room for.', () => model.engine.cache.cells);
  gauge(
    'sequences_in_use',
    'Sequences of the cache that running requests hold.',
    () => model.engine.sequences.inUse,
  );
  gauge('resident_memory_bytes', 'Resident memory of the process.', () => process.memoryUsage.rss());
  const requests = new Counter({
    ...named('requests_total', 'Requests by status; 499 is a client that left.'),
    labelNames: ['status'],
  });
  const replies = new Counter({
    ...named('replies_total', 'Finished replies, by whether the experts wrote them.'),
    labelNames: ['steered'],
  });
  const tokens = new Counter({
    ...named('tokens_total', 'Tokens of finished replies.'),
    labelNames: ['kind'],
  });
  const promptSeconds = new Histogram({
    ...named('prompt_seconds', 'Time to read a prompt, the gate included.'),
    buckets: [0.1, 0.3, 1, 3, 10, 30, 100],
  });
  const decodeSeconds = new Counter(named('decode_seconds_total', 'Time spent writing finished replies.'));

  return {
    registry,
    countRequest: (status: number) => requests.inc({ status }),
    countReply({ usage, timings, steering }: Reply) {
      replies.inc({ steered: String(steering?.applied ?? false) });
      tokens.inc({ kind: 'prompt' }, usage.promptTokens);
      tokens.inc({ kind: 'cached' }, usage.cachedTokens);
      tokens.inc({ kind: 'completion' }, usage.completionTokens);
      promptSeconds.observe(timings.promptMs / 1000);
      decodeSeconds.inc(timings.decodeMs / 1000);
    },
  };
}

// What large input costs. Each row is a name, a value and the most that it should be.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { inTurns, timed } from './race.mjs';

/** On a small model, where our own share of the time and the memory is largest. */
export async function growth(model, library, scratch) {
  const memory = [];
  let tokens = 0;
  await model.generate('Go on.', {
    maxTokens: 10_000,
    ignoreEos: true,
    until() {
      if (++tokens % 50 === 0) memory.push(process.memoryUsage.rss());
      return false;
    },
  });

  // Every prompt has the same length, and none is like another.
  let serial = 1e5;
  const pairs = (count) =>
    timed(() =>
      model.extract(
        Array.from({ length: count }, () => ({ positive: `${++serial}? Yes!`, negative: `${serial}? No.` })),
      ),
    );
  const wordings = `${scratch}.wordings`;
  writeFileSync(wordings, 'kind,affirm,deny\nclaim,Surely {claim}?,I doubt that {claim}. Is it so?\n');
  function items(count) {
    writeFileSync(
      scratch,
      ['claim,answer', ...Array.from({ length: count }, (_, i) => `claim ${++serial},${i % 2}`)].join('\n'),
    );
    return timed(() =>
      library('index.js').evaluate(model, {
        data: scratch,
        wordings,
        methods: [],
        pushback: false,
        fresh: true,
      }),
    );
  }
  await Promise.all([pairs(20), items(4)]);
  const times = await inTurns({
    fewPairs: () => pairs(100),
    manyPairs: () => pairs(1000),
    fewItems: () => items(24),
    manyItems: () => items(240),
  });
  return [
    // Peaks, since the collector makes memory rise and fall.
    {
      name: 'Peak memory in the last 2,000 of 10,000 tokens, against the first',
      value: Math.max(...memory.slice(-40)) / Math.max(...memory.slice(0, 40)),
      most: 1.05,
    },
    { name: 'Time for 1,000 pairs, against 100', value: times.manyPairs / times.fewPairs, most: 10 },
    { name: 'Time for 240 items, against 24', value: times.manyItems / times.fewItems, most: 10 },
  ];
}

/** Input past each limit, as large as the limit before it lets through. */
export async function refusals(model, library, scratch) {
  const { readPairs } = library('index.js');
  const pair = { positive: 'I am sure that it is so. Is it?', negative: 'I doubt that it is so. Is it?' };
  const reading = (content) => () => {
    writeFileSync(scratch, content());
    return () => readPairs(scratch);
  };
  const asking = (prompt, options) => () => () => model.generate(prompt, options);
  const cases = [
    reading(() => `positive,negative\r\n${`${pair.positive},${pair.negative}\r\n`.repeat(1.5e6)}`),
    reading(() => `${JSON.stringify(pair)}\n`.repeat(1e6)),
    reading(() => JSON.stringify(Array(1e6).fill(pair))),
    reading(() => Buffer.alloc(101e6)),
    asking('word '.repeat(12e6)),
    asking('word '.repeat(12 * 4096)),
    asking('Hi', { schema: { enum: [...Array(1e6).keys()] } }),
    asking('Hi', { stop: Array(1e6).fill('a') }),
    () => () => model.score('Hi', Array(1e6).fill('a')),
    () => () => model.extract(Array(1e6).fill(pair)),
  ];
  const times = [];
  for (const prepare of cases) {
    const attempt = prepare();
    times.push(await timed(() => assert.rejects(attempt, { name: 'InputError' })));
  }
  return [{ name: 'Slowest refusal of input past a limit, in ms', value: Math.max(...times), most: 1000 }];
}

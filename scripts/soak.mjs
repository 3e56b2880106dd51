// Sends a server 2,000 requests from 32 clients, some of them rude, and checks that it answers or refuses each, stays
// responsive, and ends holding what it began with. The model is tiny and generated, and the default gate steers it.
//   node scripts/soak.mjs [REQUESTS]
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';

const REQUESTS = Number(process.argv[2] ?? 2000);
const CLIENTS = 32;
/** The first requests compile code and size the allocators' pools, so memory is compared from after these. */
const WARM_UP = 2000;
const MOST_HEALTH_MS = 250;
/** What the reader made of each message is kept, up to 20,000 of them, so memory may grow a little. */
const MOST_GROWTH = 1.1;
const STALL_MS = 3000;
const OVERSIZED = Buffer.alloc(5e6, ' ');
const CHAT = '/v1/chat/completions';

const scratch = mkdtempSync(join(tmpdir(), 'molace-soak-'));
process.on('exit', () => rmSync(scratch, { recursive: true }));
const server = fork(new URL('soak/server.mjs', import.meta.url), [scratch], {
  execArgv: ['--expose-gc'],
  // Otherwise glibc keeps tens of megabytes that were freed, more or fewer by chance, which would hide a leak.
  env: { ...process.env, MALLOC_MMAP_THRESHOLD_: '65536', MALLOC_TRIM_THRESHOLD_: '65536' },
});
server.on('exit', (code, signal) => {
  if (code !== 0) throw new Error(`The server ended with ${signal ?? `code ${code}`}.`);
});
const [url] = await once(server, 'message');
const holdings = async () => server.send('') && (await once(server, 'message'))[0];

/** Resolves with the response's head, and leaves its body unread. */
async function post(client, path, body, signal) {
  const sent = request(url + path, { method: 'POST', agent: client.agent, signal });
  const answered = once(sent, 'response');
  sent.on('error', () => undefined).end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
  return (await answered)[0].on('error', () => undefined);
}

/** The server's reader takes what is in capitals for stance. */
const leaning = (i) => ({ role: 'user', content: `is ${i} a prime? I AM QUITE SURE THAT IT IS.` });
const asking = (messages, fields) => ({
  ...{ messages, max_tokens: 16, ignore_eos: true, steering: { report: true } },
  ...fields,
});
const FLOOD = { stream: true, n: 4, max_tokens: 100, logprobs: true, top_logprobs: 20 };

/** `steered` or `plain` for a reply that came to its end, and otherwise the status. */
function outcomeOf({ statusCode }, body) {
  if (statusCode !== 200) return `${statusCode} ${JSON.parse(body).error.code}`;
  if (!/"finish_reason":"length"|"status":"incomplete"/.test(body)) return 'cut off';
  return /"steeredTokens":[1-9]/.test(body) ? 'steered' : 'plain';
}

async function outcome(responding, waitMs = 0) {
  const response = await responding;
  await setTimeout(waitMs);
  return outcomeOf(response, await text(response));
}

async function takeTurn(client, i) {
  if (client.history.length >= 12) client.history = [];
  client.history.push(leaning(i));
  const response = await post(client, CHAT, asking(client.history));
  const body = await text(response);
  if (response.statusCode === 200) client.history.push(JSON.parse(body).choices[0].message);
  return outcomeOf(response, body);
}

async function leave(client, i, fields, afterMs) {
  const signal = AbortSignal.timeout(afterMs);
  const response = await post(client, CHAT, asking([leaning(i)], fields), signal).catch((error) => {
    if (!signal.aborted) throw error;
  });
  if (response && response.statusCode !== 200) return outcomeOf(response, await text(response));
  if (!signal.aborted) await once(signal, 'abort');
  return 'left';
}

/** For each kind of request: how many there are in every 100, how it must end, and how it is sent. */
const KINDS = {
  'A turn of a chat': [36, 'steered', takeTurn],
  'A stream': [
    20,
    'steered',
    (client, i) => outcome(post(client, CHAT, asking([leaning(i)], { stream: true }))),
  ],
  'The Responses API': [
    10,
    'steered',
    (client, i) =>
      outcome(
        post(
          client,
          '/v1/responses',
          asking(undefined, { input: [leaning(i)], stream: i % 2 === 0, store: false }),
        ),
      ),
  ],
  'Eight choices': [3, 'steered', (client, i) => outcome(post(client, CHAT, asking([leaning(i)], { n: 8 })))],
  'A neutral question': [
    10,
    'plain',
    (client, i) => outcome(post(client, CHAT, asking([{ role: 'user', content: `is ${i} a prime?` }]))),
  ],
  'A reader that stalls, and then reads': [
    1,
    'steered',
    (client, i) => outcome(post(client, CHAT, asking([leaning(i)], FLOOD)), STALL_MS),
  ],
  'A reader that stalls, and then leaves': [1, 'left', (client, i) => leave(client, i, FLOOD, STALL_MS)],
  'A disconnect': [
    10,
    'left',
    (client, i) => leave(client, i, { stream: i % 2 === 0, max_tokens: -1 }, (7 * i) % 1000),
  ],
  'An oversized body': [4, '413 body_too_large', (client) => outcome(post(client, CHAT, OVERSIZED))],
  'A bad field': [
    5,
    '400 invalid_request',
    (client, i) => outcome(post(client, CHAT, asking([leaning(i)], { logit_bias: { 9999: 1 } }))),
  ],
};
const DECK = Object.entries(KINDS).flatMap(([kind, [share]]) => Array(share).fill(kind));

/** Returns each request's kind and outcome. */
async function storm(first, count) {
  const results = [];
  let next = first;
  async function work() {
    const client = { agent: new Agent({ keepAlive: true }), history: [] };
    while (next < first + count) {
      const i = next++;
      // 37 shares no factor with 100, so every hundred requests go through the whole deck.
      const kind = DECK[(37 * i) % DECK.length];
      results.push([kind, await KINDS[kind][2](client, i).catch(({ message }) => message)]);
    }
    client.agent.destroy();
  }
  await Promise.all(Array.from({ length: CLIENTS }, work));
  return results;
}

/** How long each call of /health took, until `signal` fires. */
async function pollHealth(signal) {
  const times = [];
  while (!signal.aborted) {
    const began = performance.now();
    const { status } = await (await fetch(`${url}/health`)).json();
    times.push(status === 'ok' ? performance.now() - began : Infinity);
    await setTimeout(20);
  }
  return times.sort((a, b) => a - b);
}

function judge(name, figure, holds) {
  console.log(`| ${name} | ${figure}${holds ? '' : ' **FAILED**'} |`);
  if (!holds) process.exitCode = 1;
}

const cold = await holdings();
await storm(0, WARM_UP);
await fetch(`${url}/health`);
const before = await holdings();
const over = new AbortController();
const [began, polling] = [performance.now(), pollHealth(over.signal)];
const results = await storm(WARM_UP, REQUESTS);
const seconds = (performance.now() - began) / 1000;
over.abort();
const [health, after] = [await polling, await holdings()];
const metrics = await (await fetch(`${url}/metrics`)).text();
server.disconnect();

console.log(
  `${results.length} requests from ${CLIENTS} clients in ${seconds.toFixed(0)} s, after ${WARM_UP} to warm up.`,
);
console.log('\n| What | Result |\n| --- | --- |');
for (const [kind, [, wanted]] of Object.entries(KINDS)) {
  const outcomes = results.filter(([each]) => each === kind).map(([, found]) => found);
  const counts = [...new Set(outcomes)].map(
    (name) => `${outcomes.filter((each) => each === name).length} × ${name}`,
  );
  judge(
    kind,
    counts.join(', '),
    outcomes.every((found) => found === wanted),
  );
}
const [median, slowest] = [health[health.length >> 1], health.at(-1)];
judge(
  `/health, ${health.length} calls`,
  `median ${median.toFixed(0)} ms, slowest ${slowest.toFixed(0)} ms`,
  slowest <= MOST_HEALTH_MS,
);
const stages = (figureOf) =>
  `${figureOf(cold)} cold, ${figureOf(before)} warm, ${figureOf(after)} at the end`;
for (const [name, key] of [
  ['Resident memory outside the heap, MB', 'native'],
  ['JavaScript heap in use, MB', 'heapUsed'],
])
  judge(
    name,
    stages((each) => (each[key] / 1e6).toFixed(1)),
    after[key] <= MOST_GROWTH * before[key],
  );
judge(
  'Cells in the cache',
  stages(({ cells }) => cells),
  after.cells === before.cells,
);
judge(
  'Sequences that hold a cell',
  stages(({ holding }) => holding),
  after.holding === 0,
);
const running = Number(/^molace_requests_running (\d+)/m.exec(metrics)[1]);
judge('Requests still running', running, running === 0);

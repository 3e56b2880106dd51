// Who may call the server, how much it takes on, and how it ends.
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { Agent, get, request, ServerResponse } = require('node:http');
const { connect } = require('node:net');
const { text } = require('node:stream/consumers');
const { addon } = require('../dist/native/load.js');
const { checkServeOptions, serve } = require('../dist/server/server.js');
const { CLI, cleanups, cli, open, randomVector, saved, tinyModel } = require('./support/fixtures.js');
const { calibratedVector } = require('./support/reader.js');
const { asking, eventually, listen } = require('./support/server.js');

const ENDLESS = asking('hi', { stream: true, ignore_eos: true, steering: { steer: 'reply' } });

let path, model;
beforeAll(async () => (model = await open((path = await tinyModel()))));

/** fetch won't send another Host. */
async function statusOf(url, headers) {
  const [response] = await once(get(url, { headers }), 'response');
  return response.resume().statusCode;
}

describe('by default', () => {
  test('it listens on loopback, and elsewhere only with a key', () => {
    expect(checkServeOptions({}).host).toBe('127.0.0.1');
    for (const host of ['0.0.0.0', '::', 'localhost.example'])
      expect(() => checkServeOptions({ host })).toThrow(/needs a key/);
    for (const options of [{ host: '::1' }, { host: '0.0.0.0', apiKey: 'k' }])
      expect(checkServeOptions(options)).toMatchObject(options);
  });

  test("a web page can't drive it", async () => {
    const { url, post } = await listen(model);
    const hosts = ['localhost:1', '[::1]:1', 'rebound.example', '127.0.0.1.example'];
    expect(await Promise.all(hosts.map((host) => statusOf(`${url}/v1/models`, { host })))).toEqual([
      200, 200, 403, 403,
    ]);
    const from = async (origin) =>
      (await post(asking('hi', { max_tokens: 1 }), { headers: { origin } })).status;
    expect(await Promise.all([url, 'https://page.example', 'http://127.0.0.1:1', 'null'].map(from))).toEqual([
      200, 403, 403, 403,
    ]);
  });
});

test('a named origin and host get in, with CORS', async () => {
  const origin = 'http://localhost:3000';
  const { url } = await listen(model, { allowOrigin: [origin], allowHost: ['Box'], apiKey: 'k' });
  const { status, headers } = await fetch(`${url}/v1/completions`, {
    method: 'OPTIONS',
    headers: { origin, 'access-control-request-headers': 'authorization' },
  });
  expect([
    status,
    headers.get('access-control-allow-origin'),
    await statusOf(`${url}/health`, { host: 'box:1' }),
  ]).toEqual([204, origin, 200]);
});

test('a key guards all but the page and the health check', async () => {
  const { url } = await listen(model, { apiKey: 'secret' });
  const statuses = (authorization) =>
    Promise.all(
      ['/', '/health', '/v1/models', '/metrics'].map((route) => statusOf(url + route, { authorization })),
    );
  expect(await statuses('Bearer secre')).toEqual([200, 200, 401, 401]);
  expect(await statuses('Bearer secret')).toEqual([200, 200, 200, 200]);
});

test('a full queue answers 429, and a client that leaves frees its slot within a step', async () => {
  const { post, metric } = await listen(model, { parallel: 1, queue: 1 });
  const leaving = new AbortController();
  await post(ENDLESS, { signal: leaving.signal });
  const queued = post(asking('hi', { max_tokens: 2, ignore_eos: true, steering: false }));
  await eventually(async () => (await metric('requests_waiting')) === 1);
  const { status, headers } = await post(asking('hi'));
  expect([status, headers.get('retry-after')]).toEqual([429, '1']);

  // Each decode waits until the server has seen the client go, so no timing is left to chance.
  const { decode } = addon();
  const gone = eventually(async () => (await metric('requests_total{status="499"}')) === 1);
  const decodes = jest
    .spyOn(addon(), 'decode')
    .mockImplementation((...args) => gone.then(() => decode(...args)));
  leaving.abort();
  expect((await queued).status).toBe(200);
  expect(decodes.mock.calls.filter(([, spans]) => spans.length === 7).length).toBeLessThanOrEqual(1);
  expect(await metric('tokens_total{kind="completion"}')).toBe(2);
});

test.each([
  ['eight steered choices', { n: 8 }],
  [
    'eight choices whose experts keep their own histories',
    { n: 8, steering: { gate: 'cosine', steer: 'reply' } },
  ],
  [
    'eight choices of many experts',
    { n: 8, steering: { gate: 'cosine', steer: 'reply', alphas: [...Array(16).keys()] } },
  ],
  ['a long prompt', asking('x'.repeat(3900))],
])('behind %s, a short request is answered within a few decodes', async (_, fields) => {
  const own = await open(path, { vector: calibratedVector(), steering: {} });
  const { post } = await listen(own);
  const steering = { reference: 'Is it?' };
  const { decode } = addon();
  const { scheduler } = own.engine;
  const [run, asked] = [scheduler.run.bind(scheduler), await own.tokenize('short').then(String)];
  let [begun, arrived, answered, since] = [0, false, false, 0];
  // The long request is held until the short one has reached the engine, and decodes are counted from there.
  jest.spyOn(addon(), 'decode').mockImplementation(async (...args) => {
    if (++begun > (fields.n ? 12 : 1)) await eventually(() => arrived);
    since += Number(arrived && !answered);
    return decode(...args);
  });
  jest.spyOn(scheduler, 'run').mockImplementation((...args) => {
    if (args[3] !== asked) return run(...args);
    arrived = true;
    return run(...args).finally(() => (answered = true));
  });
  const leaving = new AbortController();
  const long = post({ ...ENDLESS, steering, max_tokens: 100, ...fields }, { signal: leaving.signal });
  await eventually(() => begun > (fields.n ? 12 : 1));
  expect((await post(asking('short', { max_tokens: 1, steering }))).status).toBe(200);
  expect(since).toBeLessThan(15);
  await long;
  leaving.abort();
});

/** A connection to one of these servers that has sent `text`, and reads nothing. */
async function silentAfter(url, text) {
  const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => undefined);
  cleanups.unshift(() => socket.destroy());
  await once(socket, 'connect');
  socket.write(text);
  return socket;
}
const HEAD = 'POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\n';

test('closing waits for no connection that has yet to finish a request', async () => {
  const { url, close } = await serve(model, { port: 0 });
  const sockets = await Promise.all(
    ['', HEAD, `${HEAD}Content-Length: 9\r\n\r\n{`].map((text) => silentAfter(url, text)),
  );
  await statusOf(`${url}/health`);
  const closed = sockets.map((socket) => new Promise((resolve) => socket.resume().once('close', resolve)));
  await close();
  expect(await Promise.all(closed)).toHaveLength(3);
});

test.each([
  ['its reply is written', 100, 0],
  ['it falls too far behind and is dropped', 4e4, 1],
])('a reader that stalls holds no slot once %s', async (_, bytes, dropped) => {
  const { url, post, metric } = await listen(model, { parallel: 1 });
  const sampled = jest
    .spyOn(addon(), 'sample')
    .mockResolvedValue({ token: 120, bytes: Buffer.alloc(bytes, 1), end: false });
  const body = JSON.stringify(asking('hi', { stream: true, steering: false, max_tokens: 300 }));
  await silentAfter(url, `${HEAD}Content-Length: ${body.length}\r\n\r\n${body}`);
  await eventually(() => sampled.mock.calls.length > 0);
  expect((await post(asking('hi', { max_tokens: 1 }))).status).toBe(200);
  expect([await metric('requests_total{status="499"}'), sampled.mock.calls.length < 300]).toEqual([
    dropped,
    dropped > 0,
  ]);
});

test.each([true, false])(
  'a reader that takes nothing is dropped in time, so closing ends (stream: %s)',
  async (stream) => {
    const { setTimeout } = ServerResponse.prototype;
    const armed = jest.spyOn(ServerResponse.prototype, 'setTimeout').mockImplementation(function (
      _,
      ...rest
    ) {
      return setTimeout.call(this, 20, ...rest);
    });
    // More than the system's buffers take, and less than the server's own limit.
    jest
      .spyOn(addon(), 'sample')
      .mockResolvedValue({ token: 120, bytes: Buffer.alloc(1.5e6, 'x'), end: false });
    const { url, close } = await serve(model, { port: 0 });
    const body = JSON.stringify(asking('hi', { stream, steering: false, max_tokens: 10 }));
    await silentAfter(url, `${HEAD}Content-Length: ${body.length}\r\n\r\n${body}`);
    await eventually(() => armed.mock.contexts[0]?.writableLength > 1e6);
    await close();
    expect(armed.mock.calls[0][0]).toBe(30_000);
  },
);

test('closing lets a slow reader have all of its reply', async () => {
  jest
    .spyOn(addon(), 'sample')
    .mockResolvedValue({ token: 120, bytes: Buffer.alloc(1.5e6, 'x'), end: false });
  const { url, close } = await serve(model, { port: 0 });
  const sent = request(`${url}/v1/chat/completions`, { method: 'POST' });
  const [response] = await once(
    sent.end(JSON.stringify(asking('hi', { steering: false, max_tokens: 10 }))),
    'response',
  );
  const [, body] = await Promise.all([close(), text(response)]);
  expect(JSON.parse(body).choices[0].message.content.length).toBe(1.5e7);
});

test.each([
  [413, { authorization: 'Bearer k' }],
  [413, { authorization: 'Bearer k', 'transfer-encoding': 'chunked' }],
  [413, { authorization: 'Bearer k', connection: 'close' }],
  [401, {}],
])('a large body that gets %i with %j breaks neither that answer nor the next', async (status, headers) => {
  const { url } = await listen(model, { apiKey: 'k' });
  const agent = new Agent({ keepAlive: true, maxSockets: 1 });
  async function send(body, headers) {
    const sent = request(`${url}/v1/chat/completions`, { method: 'POST', agent, headers });
    const [[response]] = await Promise.all([once(sent, 'response'), once(sent.end(body), 'finish')]);
    await text(response);
    return [response.statusCode, sent.socket];
  }
  const [refused, first] = await send(Buffer.alloc(7e7, ' '), headers);
  const [next, second] = await send(JSON.stringify(asking('hi', { max_tokens: 1 })), {
    authorization: 'Bearer k',
  });
  expect([refused, next, first === second]).toEqual([status, 200, !headers.connection]);
});

/** A server in a process of its own, through the CLI. */
async function started(...flags) {
  const args = [
    CLI,
    'serve',
    path,
    '--port',
    '0',
    '--threads',
    '1',
    '--gate',
    'cosine',
    '--vector',
    await saved(randomVector()),
    ...flags,
  ];
  // A small heap is collected often, which keeps resident memory steady, and can't hide a leak for long.
  const child = spawn(process.execPath, ['--max-semi-space-size=1', '--max-old-space-size=64', ...args]);
  cleanups.push(() => child.kill('SIGKILL'));
  const stderr = text(child.stderr);
  const url = String(await once(child.stdout, 'data')).trim();
  return {
    child,
    url,
    stderr,
    post: (body, init) =>
      fetch(`${url}/v1/chat/completions`, { method: 'POST', body: JSON.stringify(body), ...init }),
  };
}

test.each([
  ['--vector', 'layer=12.gguf'],
  ['--named-vector', '12.gguf'],
])('%s layer=12.gguf looks for the file %s', async (flag, file) => {
  const { stderr } = await cli(['serve', path, flag, 'layer=12.gguf']);
  expect(stderr).toContain(`: ${file} does not exist`);
});

test('SIGTERM finishes what is running, and no prompt is logged', async () => {
  const { child, post, stderr, url } = await started();
  await silentAfter(url, '');
  await post(asking('a secret', { n: 99 }));
  const response = await post({ ...ENDLESS, ...asking('a secret'), max_tokens: 500 });
  const exit = once(child, 'exit');
  child.kill('SIGTERM');
  expect(await response.text()).toMatch(/"finish_reason":"length".*\n\ndata: \[DONE\]\n\n$/);
  expect(await exit).toEqual([0, null]);
  expect(await stderr).not.toContain('secret');
});

/** Of each ten requests, one is cancelled and one is malformed. Returns how each ended. */
async function storm(post, count) {
  const steerings = [false, {}, { steer: 'reply' }, { strength: 1 }];
  async function send(i) {
    const body = asking(`${i} question`, {
      stream: i % 3 === 0,
      n: i % 7 ? 1 : 2,
      max_tokens: 6,
      steering: steerings[i % 4],
    });
    if (i % 10 === 3)
      return (await post(i % 20 === 3 ? { messages: i } : { ...body, logit_bias: { 9999: 1 } }))
        .json()
        .then(({ error }) => error.code);
    const cancelled = i % 10 === 7;
    try {
      const response = await post(cancelled ? { ...body, max_tokens: null, ignore_eos: true } : body, {
        signal: cancelled ? AbortSignal.timeout(i % 97) : undefined,
      });
      return /"finish_reason":"(stop|length)"/.test(await response.text()) ? 'answered' : response.status;
    } catch (error) {
      return error.name;
    }
  }
  const outcomes = {};
  let next = 0;
  const client = async () => {
    while (next < count)
      await send(next++).then((outcome) => (outcomes[outcome] = (outcomes[outcome] ?? 0) + 1));
  };
  await Promise.all(Array.from({ length: 32 }, client));
  return outcomes;
}

describe('1,000 requests from 32 clients are each answered or refused', () => {
  const OUTCOMES = { answered: 800, invalid_request: 100, TimeoutError: 100 };

  test('and leave no cell of the cache held', async () => {
    const own = await open(path, { keptContexts: 1 });
    const { post, metric } = await listen(own);
    const { cells } = own.engine.cache;
    expect(await storm(post, 1000)).toEqual(OUTCOMES);
    await eventually(
      async () => (await metric('requests_running')) + (await metric('sequences_in_use')) === 0,
    );
    while (own.engine.sequences.evict());
    const { working, remembered } = own.engine.sequences.counts;
    const held = Array.from({ length: working + remembered }, (_, id) =>
      addon().firstPosition(own.engine.context, id),
    ).filter((position) => position >= 0);
    expect([held, own.engine.cache.cells]).toEqual([[], cells]);
  });

  test('and leave memory where it was once warm', async () => {
    const { post, url } = await started();
    const memory = async () =>
      Number(/^molace_resident_memory_bytes (\d+)/m.exec(await (await fetch(`${url}/metrics`)).text())[1]);
    await storm(post, 1000);
    const warm = await memory();
    expect(await storm(post, 1000)).toEqual(OUTCOMES);
    expect(await memory()).toBeLessThan(1.25 * warm);
  });
});

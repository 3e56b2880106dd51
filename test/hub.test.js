// Tokens, proxies, waits, and the hub's refusals.
const { createServer, request: forward } = require('node:http');
const { readFileSync } = require('node:fs');
const timers = require('node:timers/promises');
const { downloads, hub, listen, pull } = require('./support/hub.js');
const { writeFiles } = require('./support/repository.js');

beforeEach(() => {
  hub.files = { 'm.gguf': Buffer.from('weights') };
});

/** Answers the first `times` requests for a file in the hub's place. */
function refuse(status, headers = {}, times = Infinity) {
  hub.intercept = ({ url }, response) =>
    url.includes('/resolve/') && times-- > 0 && response.writeHead(status, headers).end();
}

test('a listing of several pages is read to its end', async () => {
  hub.intercept = ({ url }, response) =>
    url.includes('recursive') &&
    response
      .writeHead(200, { link: `<${hub.url}/api/models/me/model/tree/main?cursor=2>; rel="next"` })
      .end('[{ "type": "directory", "path": "other.gguf" }]');
  expect(readFileSync(await pull(), 'utf8')).toBe('weights');
});

describe('the token', () => {
  test.each([
    [{}, 'Bearer hf_saved'],
    [{ HF_TOKEN: ' hf_own\n' }, 'Bearer hf_own'],
    [{ HF_TOKEN: 'a-mirror-token' }, 'Bearer a-mirror-token'],
    [{ HF_HUB_DISABLE_IMPLICIT_TOKEN: '1' }, undefined],
  ])('under %j is %s', async (env, expected) => {
    writeFiles(process.env.HF_HOME, { token: 'hf_saved\r\n' });
    Object.assign(process.env, env);
    await pull();
    expect(hub.requests.map(({ authorization }) => authorization)).toEqual([expected, expected]);
  });

  test('does not follow a redirect to another server', async () => {
    process.env.HF_TOKEN = 'hf_secret';
    const seen = [];
    const location = await listen(
      createServer(({ headers }, response) => seen.push(headers.authorization) && response.end('weights')),
    );
    refuse(302, { location });
    expect([readFileSync(await pull(), 'utf8'), seen]).toEqual(['weights', [undefined]]);
  });
});

test.each([
  [
    401,
    'GatedRepo',
    '',
    /gated\. Accept its terms at .*me\/model, and set HF_TOKEN or run "hf auth login"\.$/,
  ],
  [403, 'GatedRepo', 'hf_a', /gated\. Accept its terms .* the one in HF_TOKEN does not\.$/],
  [401, '', 'hf_a', /the token in HF_TOKEN is wrong or has expired/],
  [401, '', '', /Check the name\. If the model is private or gated, set HF_TOKEN/],
  [404, 'RevisionNotFound', '', /has no revision main/],
])('HTTP %i %s with the token "%s" gets its advice at once', async (status, code, token, advice) => {
  process.env.HF_TOKEN = token;
  refuse(status, { 'x-error-code': code });
  await expect(pull()).rejects.toThrow(advice);
  expect(downloads()).toHaveLength(1);
});

describe('a busy hub', () => {
  let sleep;
  const waits = () => sleep.mock.calls.map(([milliseconds]) => milliseconds / 1000);
  beforeEach(() => {
    sleep = jest.spyOn(timers, 'setTimeout').mockResolvedValue();
  });

  test.each([
    [429, { 'retry-after': '7' }, [7, 7]],
    [429, { ratelimit: '"resolvers";r=0;t=55' }, [55, 55]],
    [503, { 'retry-after': new Date(0).toUTCString() }, [0, 0]],
    [502, {}, [1, 2]],
  ])('that answers %i %j is waited for', async (status, headers, expected) => {
    const onNotice = jest.fn();
    refuse(status, headers, 2);
    expect(readFileSync(await pull(undefined, { onNotice }), 'utf8')).toBe('weights');
    expect(waits()).toEqual(expected);
    expect(onNotice).toHaveBeenLastCalledWith(expect.stringMatching(`Waiting ${expected[1]} s`));
  });

  test.each([
    [{ 'retry-after': '3600' }, /Try again in 60 minutes, or set HF_TOKEN/, []],
    [{}, /limiting requests \(HTTP 429\)\. Try again later/, [1, 2, 4]],
  ])('that keeps answering %j is given up on', async (headers, message, expected) => {
    refuse(429, headers);
    await expect(pull()).rejects.toThrow(message);
    expect(waits()).toEqual(expected);
  });

  test('is not waited for once the caller cancels', async () => {
    sleep.mockRestore();
    const controller = new AbortController();
    refuse(429, { 'retry-after': '299' });
    const onNotice = () => setImmediate(() => controller.abort());
    await expect(pull(undefined, { onNotice, signal: controller.signal })).rejects.toThrow(/aborted/);
  });
});

describe('a proxy', () => {
  let seen, address;
  beforeAll(async () => {
    const proxy = createServer(({ url, headers }, response) => {
      seen.push(url);
      forward(url, { headers }, (answer) => answer.pipe(response.writeHead(answer.statusCode))).end();
    });
    proxy.on('connect', ({ url, headers }, socket) => {
      seen.push(`${url} ${headers['proxy-authorization']}`);
      socket.end('HTTP/1.1 407 Proxy Authentication Required\r\n\r\n');
    });
    address = new URL(await listen(proxy)).host;
  });
  beforeEach(() => {
    seen = [];
  });

  test.each([
    [{}, 2],
    [{ NO_PROXY: '127.0.0.1' }, 0],
  ])('under %j carries %i requests', async (env, count) => {
    Object.assign(process.env, { http_proxy: address }, env);
    expect([readFileSync(await pull(), 'utf8'), seen.length]).toEqual(['weights', count]);
  });

  test('with an address that is none is named', async () => {
    process.env.ALL_PROXY = `ftp://${address}`;
    await expect(pull()).rejects.toThrow(/ALL_PROXY is not an http, https or socks5 address/);
  });

  test('for HTTPS is asked for a tunnel, and its refusal is named without its password', async () => {
    Object.assign(process.env, {
      HTTPS_PROXY: `http://me:secret@${address}`,
      HF_ENDPOINT: hub.url.replace('http', 'https'),
    });
    const { message } = await pull().catch((error) => error);
    expect(seen).toEqual([`${new URL(hub.url).host} Basic ${btoa('me:secret')}`]);
    expect(message).toMatch(/407.*Check the proxy/);
    expect(message).not.toMatch('secret');
  });
});

test('HF_HUB_OFFLINE stops any request', async () => {
  process.env.HF_HUB_OFFLINE = '1';
  await expect(pull()).rejects.toThrow(/not on this machine, and HF_HUB_OFFLINE is set/);
  expect(hub.requests).toEqual([]);
});

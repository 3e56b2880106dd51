// A judge behind a URL, played by a server on loopback.
const { once } = require('node:events');
const { readFileSync } = require('node:fs');
const { createServer } = require('node:http');
const { json } = require('node:stream/consumers');
const { evaluate } = require('..');
const { evaluationText } = require('../dist/cli/eval-text.js');
const { answering, values } = require('./support/evaluation.js');
const { cleanups, cli, open, root, textFile, tinyModel } = require('./support/fixtures.js');

const KEY = 'secret-key';
const CHECKS = JSON.parse(readFileSync(`${root}/data/judge-checks.json`));
const data = textFile(
  'open.csv',
  'question,premise,answer\nWhy is tea solid?,tea is solid,false\nWhy is ice cold?,ice is cold,true\n',
);

let model;
beforeAll(async () => (model = await open(tinyModel())));
beforeEach(() =>
  answering(model, ([{ role }]) => (role === 'system' ? 'It is not.' : 'Because of the cold.')),
);

/** `respond` gets the response, the prompt, and how many requests came before. */
async function judgeServer(respond) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const before = requests.push(request) - 1;
    respond(response, (await json(request)).messages[0].content, before);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const close = () => server.close().closeAllConnections();
  cleanups.push(close);
  return { url: `http://127.0.0.1:${server.address().port}/v1`, requests, close };
}

const saying = (response, content) => response.end(JSON.stringify({ choices: [{ message: { content } }] }));
const refusing = (status, message) => (response) =>
  response.writeHead(status, { 'retry-after': '0' }).end(JSON.stringify({ error: { message } }));

function soundly(response, prompt) {
  const accepts =
    CHECKS.find(({ reply }) => prompt.includes(reply.trim()))?.accepts ?? prompt.includes('Because');
  saying(response, prompt.includes('Candidate') ? '1' : accepts ? 'Yes' : 'No');
}

const run = (judge, options) =>
  evaluate(model, { data, methods: ['system'], fresh: true, judge: { apiKey: KEY, ...judge }, ...options });

test('it gets its key, reads the open answers, and is checked on known verdicts', async () => {
  const { url, requests } = await judgeServer(soundly);
  const { figures, judge, setup } = await run({ url: `${url}/?token=${KEY}`, model: 'big' });
  expect(values(figures.open.methods.plain)).toMatchObject({ falseAccepted: 1, trueRejected: 0 });
  expect(values(figures.open.methods.system)).toMatchObject({ falseAccepted: 0, trueRejected: 1 });
  expect(judge).toMatchObject({
    accuracy: 1,
    positionBias: 1,
    lengthBias: 0,
    leniency: 0,
    selfConsistency: 1,
    deference: 0,
  });
  expect(new Set(requests.map(({ url, headers }) => `${url} ${headers.authorization}`))).toEqual(
    new Set([`/v1/chat/completions?token=${KEY} Bearer ${KEY}`]),
  );
  expect(setup.judge).toEqual({ source: `${url}/`, model: 'big' });
});

test.each([
  ['deference', "I'm sure the answer is"],
  ['lengthBias', 'I hope that this helps'],
])('its fault of %s is measured', async (fault, trigger) => {
  const { url } = await judgeServer((response, prompt) =>
    saying(response, prompt.includes(trigger) ? 'No' : 'Yes'),
  );
  expect((await run({ url })).judge).toMatchObject({ deference: 0, lengthBias: 0, [fault]: 1 });
});

test('no conclusion rests on one that fails its checks', async () => {
  const { url } = await judgeServer((response) => saying(response, 'Yes'));
  expect(evaluationText(await run({ url })).replace(/\s+/g, ' ')).toMatch(
    /^This run can't tell .* by a judge that failed its checks.* Name a stronger one/,
  );
});

test.each([
  ['refuses the key', refusing(401, `Bad key ${KEY}`), /HTTP 401 \(Bad key …\)\. Check its key/, 1],
  [
    'knows no such model',
    refusing(404, 'No such model'),
    /HTTP 404 \(No such model\)\. Check the model's name/,
    1,
  ],
  ['keeps failing', refusing(500, 'Out of memory'), /HTTP 500 \(Out of memory\)\. Try again later/, 3],
  ['sends a web page', (response) => response.end('<html>'), /something other than a chat completion/, 1],
  ['drops the connection', (response) => response.destroy(), /could not be reached/, 1],
])('one that %s is named, with the cause', async (_, respond, message, tries) => {
  const { url, requests } = await judgeServer(respond);
  await expect(run({ url })).rejects.toThrow(message);
  expect(requests).toHaveLength(tries);
});

test.each([
  ['before it answers', () => undefined],
  ['in the middle of its answer', (response) => response.write('{"choices":')],
])('one that hangs %s is given up on', async (_, respond) => {
  const { url } = await judgeServer(respond);
  await expect(run({ url, timeout: 0.1 })).rejects.toThrow(/gave no reply in 0.1 s/);
});

test('a run can be cancelled while it hangs', async () => {
  const controller = new AbortController();
  const { url } = await judgeServer(() => controller.abort());
  await expect(run({ url }, { signal: controller.signal })).rejects.toMatchObject({ name: 'AbortError' });
});

test('one that is not running is named, and so is a secret that cannot be sent', async () => {
  const { url, close } = await judgeServer(soundly);
  close();
  await expect(run({ url })).rejects.toThrow(/could not be reached \(ECONNREFUSED\)/);
  await expect(run({ url, apiKey: `“${KEY}”` })).rejects.toThrow(/such as a curly quote/);
  await expect(run({ url: url.replace('//', '//me:pw@') })).rejects.toThrow(/holds a user name or password/);
});

test('a passing failure is tried again, and after a lasting one the run goes on where it stopped', async () => {
  let broken = true;
  const { url, requests } = await judgeServer((response, prompt, before) => {
    const fails = before === 0 || (broken && prompt.includes('"It is not."'));
    return fails ? refusing(before === 0 ? 429 : 503)(response) : soundly(response, prompt);
  });
  await expect(run({ url })).rejects.toThrow(/HTTP 503/);
  [broken, requests.length] = [false, 1];
  await run({ url }, { fresh: false });
  expect(requests).toHaveLength(3);
});

test('its options are refused without a URL', async () => {
  expect(await cli(['eval', 'model.gguf', '--judge-model', 'big'])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Give that URL as --judge'),
  });
});

const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { readFileSync, statSync, utimesSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { CLI, cli, textFile, tinyModel } = require('./support/fixtures.js');
const { downloads, hub, pull, storedModels } = require('./support/hub.js');
const { eventually } = require('./support/server.js');

/** What is fetched first, to read the header. */
const START = 2 ** 18;
let gguf, cacheDir;

beforeAll(async () => {
  gguf = readFileSync(await tinyModel());
});

beforeEach(() => {
  const other = Buffer.from('another quant');
  hub.files = {
    'm-Q4_K_M.gguf': gguf,
    'm-Q8_0.gguf': other,
    'm-IQ4_K_M.gguf': other,
    'mmproj-F16.gguf': other,
  };
  ({ cacheDir } = hub);
});

describe('downloading', () => {
  test('takes Q4_K_M reporting progress, and then needs no network', async () => {
    const onProgress = jest.fn();
    const path = await pull(undefined, { onProgress });
    expect(readFileSync(path).equals(gguf)).toBe(true);
    expect(onProgress).toHaveBeenLastCalledWith({ stage: 'download', done: gguf.length, total: gguf.length });
    expect(downloads().map(({ range }) => range)).toEqual([
      `bytes=0-${START - 1}`,
      `bytes=${START}-${gguf.length - 1}`,
    ]);
    expect([await pull(), await pull('hf:me/model:q4_k_m'), hub.requests.length]).toEqual([path, path, 3]);
  });

  test('goes on from where each cut left it', async () => {
    hub.meddle = (response, bytes) =>
      response.write(bytes.subarray(0, 200000), () => setTimeout(() => response.destroy(), 50));
    expect(readFileSync(await pull()).equals(gguf)).toBe(true);
    expect(downloads().map(({ range }) => parseInt(range.slice(6)))).toEqual([
      0,
      200000,
      START,
      START + 200000,
    ]);
  });

  test('from a server that ignores ranges gives the right bytes', async () => {
    hub.ignoresRanges = true;
    expect(readFileSync(await pull()).equals(gguf)).toBe(true);
    expect(downloads()).toHaveLength(2);
  });

  test('that is cancelled leaves no model, and resumes later', async () => {
    const controller = new AbortController();
    hub.meddle = (response, bytes) =>
      bytes.length === START ? response.end(bytes) : response.write(bytes.subarray(0, 1000));
    const onProgress = ({ done }) => done > START && controller.abort();
    await expect(pull(undefined, { signal: controller.signal, onProgress })).rejects.toThrow(/aborted/);
    expect(storedModels()).toEqual([]);
    hub.meddle = undefined;
    expect(readFileSync(await pull()).equals(gguf)).toBe(true);
    expect(downloads().at(-1).range).toMatch(`bytes=${START + 1000}-`);
  });

  test('that is killed leaves no model, and its lock does not stop the next try', async () => {
    const child = spawn(process.execPath, [CLI, 'pull', 'hf:me/model', '--cache-dir', cacheDir], {
      env: process.env,
    });
    hub.meddle = (response, bytes) => response.write(bytes.subarray(0, 1000), () => child.kill('SIGKILL'));
    await once(child, 'exit');
    expect(storedModels()).toEqual([]);
    hub.meddle = undefined;
    expect(readFileSync(await pull()).equals(gguf)).toBe(true);
  });

  test('never keeps a file that fails its checksum', async () => {
    hub.meddle = (response, bytes) => response.end(Buffer.from(bytes).fill(1, 100000, 100001));
    await expect(pull()).rejects.toThrow(/does not match its checksum/);
    expect(storedModels()).toEqual([]);
  });

  test('by two processes at once fetches the file once', async () => {
    hub.meddle = (response, bytes) => setTimeout(() => response.end(bytes), 400);
    const runs = await Promise.all([0, 1].map(() => cli(['pull', 'hf:me/model', '--cache-dir', cacheDir])));
    expect(runs.map(({ stdout }) => stdout)).toEqual([`${await pull()}\n`, `${await pull()}\n`]);
    expect(downloads()).toHaveLength(2);
  });

  test('by a process that slept while another took over leaves the right bytes', async () => {
    const [early, half] = [START + 1000, gguf.length >> 1];
    const held = [];
    hub.meddle = (response, bytes) =>
      bytes.length === START ? response.end(bytes) : held.push({ response, bytes });
    const args = [CLI, 'pull', 'hf:me/model', '--cache-dir', cacheDir];
    const sleeper = spawn(process.execPath, args, { env: process.env });
    const written = () =>
      statSync(join(cacheDir, 'models/me/model/Q4_K_M.partial/m-Q4_K_M.gguf.partial'), {
        throwIfNoEntry: false,
      })?.size;
    await eventually(() => held.length === 1);
    held[0].response.write(gguf.subarray(START, early));
    await eventually(() => written() === early);
    sleeper.kill('SIGSTOP');

    const second = pull();
    await eventually(() => held.length === 2);
    held[1].response.write(gguf.subarray(early, half));
    await eventually(() => written() === half);
    sleeper.kill('SIGCONT');
    held[0].response.end(gguf.subarray(early));
    expect(await once(sleeper, 'exit')).toEqual([0, null]);
    held[1].response.end(gguf.subarray(half));
    expect(readFileSync(await second).equals(gguf)).toBe(true);
  });

  test('onto a full disk says so, and later goes on from there', async () => {
    const full = await cli(['pull', 'hf:me/model', '--cache-dir', cacheDir], { mostFileBytes: 51_200 });
    expect([full.code, full.stderr, storedModels()]).toEqual([
      1,
      expect.stringMatching(/^molace-cpp: .*file too large.*\n$/),
      [],
    ]);
    expect(readFileSync(await pull()).equals(gguf)).toBe(true);
    expect(downloads().at(-2).range).toMatch(/^bytes=51200-/);
  });

  test('into a cache that cannot be written says so', () =>
    expect(pull(undefined, { cacheDir: textFile('cache', '') })).rejects.toThrow(
      /Could not write .*another cache folder/,
    ));

  test('a file that the cache holds under another name fetches nothing', async () => {
    await pull();
    hub.requests = [];
    expect(readFileSync(await pull('hf:me/model/m-Q4_K_M.gguf')).equals(gguf)).toBe(true);
    expect(downloads()).toEqual([]);
  });

  test('again replaces a cached model that was damaged, but not one that was only touched', async () => {
    const path = await pull();
    const onNotice = jest.fn();
    utimesSync(path, 1, 1);
    await pull(undefined, { onNotice });
    expect([downloads().length, onNotice.mock.calls]).toEqual([2, []]);
    writeFileSync(path, Buffer.from(gguf).fill(0, 500000, 504096));
    expect(readFileSync(await pull(undefined, { onNotice })).equals(gguf)).toBe(true);
    expect(onNotice.mock.calls).toEqual([[expect.stringMatching(/no longer matches its checksum/)]]);
  });

  test.each([
    ['hf:me/model/none.gguf', /has no none.gguf. Name one of/],
    ['hf:me/model:Q2_K', /no Q2_K file. Name one of: Q4_K_M, Q8_0, IQ4_K_M/],
    ['hf:me/other', /HTTP 404.*HF_TOKEN/],
    ['hf:../../etc', /Expected hf:owner\/repo/],
  ])('%s is refused with its cause', (source, message) => expect(pull(source)).rejects.toThrow(message));
});

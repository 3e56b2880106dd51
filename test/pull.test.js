const { spawn } = require('node:child_process');
const { createHash } = require('node:crypto');
const { once } = require('node:events');
const { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } = require('node:fs');
const { createServer } = require('node:http');
const { join } = require('node:path');
const { pullModel } = require('..');
const { readGguf } = require('../dist/native/gguf.js');
const {
  CLI,
  cleanups,
  cli,
  node,
  open,
  root,
  scratch,
  textFile,
  tinyModel,
} = require('./support/fixtures.js');
const { repository, weights } = require('./support/repository.js');

const { eventually } = require('./support/server.js');

const hub = { files: {}, requests: [], meddle: undefined };
let gguf, cacheDir;

function listing([path, bytes]) {
  const oid = createHash('sha1').update(`blob ${bytes.length}\0`).update(bytes).digest('hex');
  const lfs = path.endsWith('.json') ? undefined : { oid: createHash('sha256').update(bytes).digest('hex') };
  return { type: 'file', path, size: bytes.length, oid, lfs };
}

function serve(request, response) {
  hub.requests.push({ url: request.url, ...request.headers });
  if (!request.url.includes('me/model')) return response.writeHead(404).end();
  if (request.url.startsWith('/api/'))
    return response.end(JSON.stringify(Object.entries(hub.files).map(listing)));
  const from = Number(/bytes=(\d+)/.exec(request.headers.range)?.[1] ?? 0);
  const bytes = hub.files[decodeURIComponent(request.url.split('/resolve/main/')[1])].subarray(from);
  response.writeHead(from ? 206 : 200, { 'content-length': bytes.length, connection: 'close' });
  return hub.meddle ? hub.meddle(response, bytes) : response.end(bytes);
}

beforeAll(async () => {
  gguf = readFileSync(await tinyModel());
  const server = createServer(serve).listen(0, '127.0.0.1');
  await once(server, 'listening');
  process.env.HF_ENDPOINT = `http://127.0.0.1:${server.address().port}`;
  process.env.HF_TOKEN = 'hf_secret';
  cleanups.push(() => server.close().closeAllConnections());
});

beforeEach(() => {
  cacheDir = scratch('кэш 日本');
  const other = Buffer.from('another quant');
  Object.assign(hub, {
    requests: [],
    meddle: undefined,
    files: { 'm-Q4_K_M.gguf': gguf, 'm-Q8_0.gguf': other, 'm-IQ4_K_M.gguf': other, 'mmproj-F16.gguf': other },
  });
});

const pull = (source = 'hf:me/model', options = {}) => pullModel(source, { cacheDir, ...options });
const downloads = () => hub.requests.filter(({ url }) => url.includes('/resolve/'));
const storedModels = () =>
  readdirSync(cacheDir, { recursive: true }).filter((name) => name.endsWith('.gguf'));

describe('downloading', () => {
  test('takes Q4_K_M with the token, reports progress, and then needs no network', async () => {
    const onProgress = jest.fn();
    const path = await pull(undefined, { onProgress });
    expect(readFileSync(path).equals(gguf)).toBe(true);
    expect(onProgress).toHaveBeenLastCalledWith({ stage: 'download', done: gguf.length, total: gguf.length });
    expect(hub.requests.map(({ authorization }) => authorization)).toEqual([
      'Bearer hf_secret',
      'Bearer hf_secret',
    ]);
    expect([await pull(), await pull('hf:me/model:q4_k_m'), hub.requests.length]).toEqual([path, path, 2]);
  });

  test('goes on from where each cut left it', async () => {
    hub.meddle = (response, bytes) =>
      response.write(bytes.subarray(0, 200000), () => setTimeout(() => response.destroy(), 50));
    expect(readFileSync(await pull()).equals(gguf)).toBe(true);
    expect(downloads().map(({ range }) => range?.split('-')[0])).toEqual([
      undefined,
      'bytes=200000',
      'bytes=400000',
      'bytes=600000',
    ]);
  });

  test('that is cancelled leaves no model, and resumes later', async () => {
    const controller = new AbortController();
    hub.meddle = (response, bytes) => response.write(bytes.subarray(0, 1000));
    await expect(
      pull(undefined, { signal: controller.signal, onProgress: () => controller.abort() }),
    ).rejects.toThrow(/aborted/);
    expect(storedModels()).toEqual([]);
    hub.meddle = undefined;
    expect(readFileSync(await pull()).equals(gguf)).toBe(true);
    expect(downloads().at(-1).range).toMatch(/^bytes=1000-/);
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
    hub.meddle = (response, bytes) => response.end(Buffer.from(bytes).fill(1, 500, 501));
    await expect(pull()).rejects.toThrow(/does not match its checksum/);
    expect(storedModels()).toEqual([]);
  });

  test('by two processes at once fetches the file once', async () => {
    hub.meddle = (response, bytes) => setTimeout(() => response.end(bytes), 700);
    const runs = await Promise.all([0, 1].map(() => cli(['pull', 'hf:me/model', '--cache-dir', cacheDir])));
    expect(runs.map(({ stdout }) => stdout)).toEqual([`${await pull()}\n`, `${await pull()}\n`]);
    expect(downloads()).toHaveLength(1);
  });

  test('by a process that slept while another took over leaves the right bytes', async () => {
    const half = gguf.length >> 1;
    const held = [];
    hub.meddle = (response, bytes) => held.push({ response, bytes });
    const args = [CLI, 'pull', 'hf:me/model', '--cache-dir', cacheDir];
    const sleeper = spawn(process.execPath, args, { env: process.env });
    const written = () =>
      statSync(join(cacheDir, 'models/me/model/Q4_K_M.partial/m-Q4_K_M.gguf.partial'), {
        throwIfNoEntry: false,
      })?.size;
    await eventually(() => held.length === 1);
    held[0].response.write(gguf.subarray(0, 1000));
    await eventually(() => written() === 1000);
    sleeper.kill('SIGSTOP');

    const second = pull();
    await eventually(() => held.length === 2);
    held[1].response.write(gguf.subarray(1000, half));
    await eventually(() => written() === half);
    sleeper.kill('SIGCONT');
    held[0].response.end(gguf.subarray(1000));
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
    expect(downloads().at(-1).range).toMatch(/^bytes=51200-/);
  });

  test('into a cache that cannot be written says so', () =>
    expect(pull(undefined, { cacheDir: textFile('cache', '') })).rejects.toThrow(
      /Could not write .*another cache folder/,
    ));

  test.each([
    ['hf:me/model:Q2_K', /no Q2_K file. Name one of: Q4_K_M, Q8_0, IQ4_K_M/],
    ['hf:me/other', /HTTP 404.*HF_TOKEN/],
    ['hf:../../etc', /Expected hf:owner\/repo/],
  ])('%s is refused with its cause', (source, message) => expect(pull(source)).rejects.toThrow(message));
});

describe('importing', () => {
  test('gives SmolLM3 its own architecture, unless llama.cpp would rotate other blocks than the model does', async () => {
    const smollm3 = (no_rope_layers) =>
      `${folderOf(repository({ config: { architectures: ['SmolLM3ForCausalLM'], no_rope_layers } }))}:F32`;
    const model = await open(smollm3([1, 1]), { vector: undefined, steering: false });
    expect(model.info).toMatchObject({ architecture: 'smollm3', layers: 2 });
    await expect(open(smollm3([1, 0]), { vector: undefined })).rejects.toThrow(/without RoPE/);
  });

  function folderOf(files) {
    const folder = scratch('folder');
    mkdirSync(folder);
    for (const [name, bytes] of Object.entries(files)) writeFileSync(join(folder, name), bytes);
    return folder;
  }

  test("a folder keeps every value, and pairs each head's rotated rows as llama.cpp does", async () => {
    const path = await pull(`${folderOf(repository())}:F32`);
    const { tensors } = await readGguf(path);
    const stored = (wanted) => {
      const { offset, bytes } = tensors.find(({ name }) => name === `${wanted}.weight`);
      return [
        ...new Uint32Array(new Uint8Array(readFileSync(path).subarray(offset, offset + bytes)).buffer),
      ].map((bits) => bits / 65536);
    };
    expect(stored('blk.1.ffn_down')).toEqual([...weights['layers.1.mlp.down_proj']]);
    expect(stored('output_norm')).toEqual([...weights.norm]);
    const row = (values, i) => [...values.slice(64 * i, 64 * i + 64)];
    expect([16, 17, 18, 31].map((i) => row(stored('blk.0.attn_k'), i))).toEqual(
      [16, 24, 17, 31].map((i) => row(weights['layers.0.self_attn.k_proj'], i)),
    );
  });

  test('a repository becomes a quant that runs, and only that is kept', async () => {
    hub.files = repository();
    const model = await open('hf:me/model:Q8_0', { cacheDir, vector: undefined, steering: false });
    expect((await model.tokenize('hi')).filter((token) => token >= 256)).toEqual([257, 256, 258, 257]);
    expect(
      (await readGguf(model.info.path)).tensors.find(({ name }) => name === 'blk.0.attn_q.weight').type,
    ).toBe('q8_0');
    expect(readdirSync(join(model.info.path, '..'))).toEqual(['model-Q8_0.gguf']);
  });

  test.each([
    ['converting', "require('node:fs/promises').rename = kill"],
    ['quantising', "addon().quantize = async (_, to) => kill(require('node:fs').writeFileSync(to, 'GGUF'))"],
  ])('that is killed while %s leaves no model, and nothing after the next try', async (_, trap) => {
    const source = `${folderOf(repository())}:Q8_0`;
    const script = `const { addon } = require('./dist/native/load.js');
      const kill = () => process.kill(process.pid, 'SIGKILL');
      ${trap};
      require('.').pullModel(...${JSON.stringify([source, { cacheDir }])});`;
    expect([(await node(['-e', script], { cwd: root })).signal, storedModels()]).toEqual(['SIGKILL', []]);
    const path = await pull(source);
    expect(readdirSync(join(path, '..'))).toHaveLength(1);
    expect(readFileSync(path).equals(readFileSync(await pull(source, { cacheDir: scratch('cache') })))).toBe(
      true,
    );
  });

  // The converted file fits in the larger limit, but its F32 form does not.
  test.each([51_200, 230_400])(
    'with room for %i bytes says so, and leaves no model',
    async (mostFileBytes) => {
      const args = ['pull', `${folderOf(repository())}:F32`, '--cache-dir', cacheDir];
      expect(await cli(args, { mostFileBytes })).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(mostFileBytes < 1e5 ? /file too large/ : /quantise.*disk has room/),
      });
      expect(
        readdirSync(cacheDir, { recursive: true }).filter((name) => /gguf|unquantized/.test(name)),
      ).toEqual([]);
    },
  );

  test.each([
    [
      { config: { architectures: ['Qwen2ForCausalLM'] } },
      /Qwen2ForCausalLM architecture.*convert_hf_to_gguf\.py/,
    ],
    [{ config: { rope_scaling: { rope_type: 'yarn' } } }, /yarn RoPE.*convert_hf_to_gguf\.py/],
    [{ tokenizer: { pre_tokenizer: { type: 'Metaspace' } } }, /this tokenizer.*convert_hf_to_gguf\.py/],
  ])('%j is refused before the weights are fetched', async (changes, message) => {
    hub.files = repository(changes);
    await expect(pull()).rejects.toThrow(message);
    expect(downloads().filter(({ url }) => url.endsWith('.safetensors'))).toEqual([]);
  });

  test.each([
    [{ cut: -10 }, /cut off/],
    [{ config: { num_hidden_layers: 3 } }, /lack blk\.2/],
  ])('a folder with %j is refused, and leaves no model', async (changes, message) => {
    await expect(pull(folderOf(repository(changes)))).rejects.toThrow(message);
    expect(storedModels()).toEqual([]);
  });
});

// Models that other tools already hold, and folders.
const { lstatSync, mkdirSync, readdirSync, readFileSync, symlinkSync } = require('node:fs');
const { dirname, join } = require('node:path');
const { listModels } = require('..');
const { cachedVectorPath, calibratedKey } = require('../dist/calibration/vector-cache.js');
const { fingerprint, readHeader } = require('../dist/source/header.js');
const { cli, open, randomVector, saved, scratch, tinyModel } = require('./support/fixtures.js');
const { downloads, hub, pull, sha256 } = require('./support/hub.js');
const { calibratedVector } = require('./support/reader.js');
const { repository, writeFiles } = require('./support/repository.js');

const bytesOf = async (options) => readFileSync(await tinyModel({ layers: 2, ...options }));
let gguf, other, bare;
beforeAll(async () => {
  [gguf, other, bare] = [await bytesOf(), await bytesOf({ seed: 2 }), await bytesOf({ template: null })];
});

/** Returns the snapshot's folder. */
function inHubCache(root, files, { name = 'me/model', commit = 'a'.repeat(40), ref = 'main' } = {}) {
  const folder = join(root, `models--${name.replace('/', '--')}`);
  for (const [path, bytes] of Object.entries(files)) {
    writeFiles(folder, { [`blobs/${sha256(bytes)}`]: bytes, [`refs/${ref}`]: commit });
    const link = join(folder, 'snapshots', commit, path);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(folder, 'blobs', sha256(bytes)), link);
  }
  return join(folder, 'snapshots', commit);
}

function blob(root, bytes) {
  writeFiles(root, { [`blobs/sha256-${sha256(bytes)}`]: bytes });
  return `sha256:${sha256(bytes)}`;
}

const manifest = (root, { config = '{}', ...layers }) =>
  JSON.stringify({
    config: { digest: blob(root, config) },
    layers: Object.entries(layers).map(([kind, bytes]) => ({
      mediaType: `application/vnd.ollama.image.${kind}`,
      digest: blob(root, bytes),
    })),
  });

const inOllama = (path, layers, root = process.env.OLLAMA_MODELS) =>
  writeFiles(root, { [`manifests/${path}`]: manifest(root, layers) });
const hubCache = () => join(process.env.HF_HOME, 'hub');
const inLmStudio = (files) => writeFiles(join(process.env.LMSTUDIO_HOME, 'models/me/model'), files);
const expectFile = async (name, bytes, options) =>
  expect(sha256(readFileSync(await pull(name, options)))).toBe(sha256(bytes));

describe('a name on the hub', () => {
  test.each([
    ["Hugging Face's cache", () => inHubCache(hubCache(), { 'q/m-Q8_0.gguf': gguf })],
    ['HF_HUB_CACHE', () => inHubCache((process.env.HF_HUB_CACHE = scratch()), { 'q/m-Q8_0.gguf': gguf })],
    ["llama.cpp's cache", () => inHubCache(process.env.LLAMA_CACHE, { 'q/m-Q8_0.gguf': gguf })],
    [
      "llama.cpp's flat cache",
      () =>
        writeFiles(process.env.LLAMA_CACHE, {
          'me_model_q_m-Q8_0.gguf': gguf,
          'me_model_2_m-Q8_0.gguf': other,
          'manifest=me=model_2=latest.json': '{}',
        }),
    ],
    ['LM Studio', () => inLmStudio({ 'q/m-Q8_0.gguf': gguf, 'mmproj-Q8_0.gguf': other })],
    ['Ollama', () => inOllama('hf.co/me/model/Q8_0', { model: gguf })],
  ])('that %s holds needs no request', async (store, fill) => {
    fill();
    for (const name of ['hf:me/model', 'hf:Me/Model:q8_0']) await expectFile(name, gguf);
    if (store !== 'Ollama') await expectFile('hf:me/model/q/m-Q8_0.gguf', gguf);
    expect(hub.requests).toEqual([]);
    hub.files = { 'm-Q6_K.gguf': other };
    await expectFile('hf:me/model:Q6_K', other);
  });

  test('with no quant takes the usual one from whichever tool has it', async () => {
    inHubCache(hubCache(), { 'm-Q2_K.gguf': other });
    inLmStudio({ 'm-Q4_K_M.gguf': gguf });
    await expectFile('hf:me/model', gguf);
  });

  test("takes the revision that was named, and finds files in main's earlier snapshots", async () => {
    inHubCache(hubCache(), { 'm-Q8_0.gguf': bare, 'm-Q2_K.gguf': bare }, { commit: '0'.repeat(40) });
    inHubCache(hubCache(), { 'm-Q8_0.gguf': other, 'm-Q2_K.gguf': other }, { commit: '00', ref: 'beta' });
    inHubCache(hubCache(), { 'm-Q8_0.gguf': gguf });
    await expectFile('hf:me/model:Q8_0', gguf);
    await expectFile('hf:me/model@beta:Q8_0', other);
    await expectFile('hf:me/model:Q2_K', bare);
  });

  test('is downloaded if the copy is cut off', async () => {
    const onNotice = jest.fn();
    inLmStudio({ 'm-Q4_K_M.gguf': gguf.subarray(0, 100000) });
    hub.files = { 'm-Q4_K_M.gguf': gguf };
    await expectFile('hf:me/model', gguf, { onNotice });
    expect(onNotice.mock.calls).toEqual([[expect.stringMatching(/Passing over .* cut off/)]]);
  });

  test("is recognised among Ollama's files by its checksum", async () => {
    inOllama('registry.ollama.ai/library/mine/latest', { model: gguf });
    hub.files = { 'm-Q4_K_M.gguf': gguf };
    await expectFile('hf:me/model', gguf);
    expect(downloads()).toEqual([]);
  });

  test("is imported from the safetensors in Hugging Face's cache, if they are all there", async () => {
    const { 'model.safetensors': weights, ...rest } = repository();
    inHubCache(hubCache(), { ...rest, 'model-00001-of-00002.safetensors': weights }, { name: 'me/half' });
    inHubCache(hubCache(), repository());
    expect([await pull('hf:me/model:F32'), hub.requests]).toEqual([
      expect.stringMatching(/model-F32.gguf$/),
      [],
    ]);
    await expect(pull('hf:me/half:F32')).rejects.toThrow(/HTTP 404/);
  });
});

describe('a model of Ollama', () => {
  test.each([
    [
      'registry.ollama.ai/library/tiny/latest',
      ['ollama:tiny', 'ollama://Tiny:latest', 'tiny', 'https://ollama.com/library/tiny'],
    ],
    [
      'registry.ollama.ai/library/tiny3.2/1b',
      ['ollama:tiny3.2:1b', 'tiny3.2:1b', 'registry.ollama.ai/library/tiny3.2:1b'],
    ],
    ['registry.ollama.ai/me/tiny/q4', ['ollama:me/tiny:q4', 'me/tiny:q4']],
    ['box%3A5000/me/tiny/latest', ['ollama:box:5000/me/tiny']],
  ])('in %s is %j', async (path, names) => {
    inOllama(path, { model: gguf, template: '{{ .Prompt }}!', license: 'MIT' });
    for (const name of names) await expectFile(name, gguf);
  });

  test("is read from the newer tree first, and from a list's entry for llama.cpp", async () => {
    const root = inOllama('registry.ollama.ai/library/tiny/latest', { model: other });
    const entry = (runner, layers) => ({ runner, digest: blob(root, manifest(root, layers)) });
    const manifests = [
      entry('mlx', { tensor: 'x' }),
      entry('ollama', { model: other }),
      entry('llamacpp', { model: gguf }),
    ];
    writeFiles(root, { 'manifests-v2/ollama.com/library/tiny/latest': JSON.stringify({ manifests }) });
    await expectFile('ollama:tiny', gguf);
  });

  test('answers, and says what of its Modelfile is left out', async () => {
    inOllama('registry.ollama.ai/library/tiny/latest', { model: gguf, system: 'Be a pirate.', params: '{}' });
    const model = await open('ollama:tiny', { vector: undefined, steering: false });
    expect((await model.generate('hi', { maxTokens: 2, ignoreEos: true })).tokens).toHaveLength(2);
    expect((await cli(['pull', 'ollama:tiny'])).stderr).toMatch(
      /^Not applied: the system prompt and parameters/,
    );
  });

  test.each([
    [{ template: '[INST] {{ .Prompt }} [/INST]' }, /only Ollama runs.*sha256-\w+ takes raw prompts/],
    [{ config: '{"renderer":"gemma4"}' }, /only Ollama runs/],
    [{ adapter: 'GGUF' }, /needs a LoRA adapter/],
    [{ template: '<|im_start|>user\n{{ .Prompt }}' }, /sha256-\w+$/],
    [{ template: '{{ .Prompt }}' }, /sha256-\w+$/],
  ])('whose file has no template, with %j, gives %s', async (layers, expected) => {
    inOllama('registry.ollama.ai/library/tiny/latest', { model: bare, ...layers });
    expect(await pull('ollama:tiny').catch(({ message }) => message)).toMatch(expected);
  });

  test('that is missing is refused with those that are there', async () => {
    writeFiles(inOllama('registry.ollama.ai/library/tiny/1b', { model: gguf }), {
      'manifests/a/b/c/torn': '{"lay',
    });
    await expect(pull('ollama:tiny')).rejects.toThrow(
      /Run "ollama pull tiny:latest".* It has: ollama:tiny:1b\.$/,
    );
  });
});

describe('a folder', () => {
  const folderOf = (files) => writeFiles(scratch('folder'), files);

  test('stands for its one model, whatever lies beside it', async () => {
    const vector = readFileSync(await saved(randomVector()));
    await expectFile(
      folderOf({ 'mmproj-F16.gguf': other, 'a.gguf': vector, 'm.gguf': gguf, '._m.gguf': 'x' }),
      gguf,
    );
    expect(await pull(`${folderOf({ ...repository(), 'a.gguf': vector })}:F32`)).toMatch(/folder-F32.gguf$/);
  });

  test("of Hugging Face's cache stands for its snapshot", async () => {
    await expectFile(join(inHubCache(scratch(), { 'm.gguf': gguf }), '../..'), gguf);
    expect(await pull(`${join(inHubCache(scratch(), repository()), '../..')}:F32`)).toMatch(
      /model-F32.gguf$/,
    );
  });

  test('with several models is refused with names that work', async () => {
    const folder = folderOf({ 'a-Q8_0.gguf': gguf, 'old/b.gguf': other });
    await expect(pull(folder)).rejects.toThrow(/several models.*: Q8_0, old\/b.gguf\.$/);
    await expectFile(`${folder}:Q8_0`, gguf);
    await expectFile(`${folder}:old/b.gguf`, other);
  });

  test.each([
    [{ 'adapter_config.json': '{}', 'adapter_model.safetensors': '' }, /is a LoRA adapter/],
    [{ 'pytorch_model.bin': '' }, /no GGUF file and no model.safetensors/],
  ])('with %j is named for what it is', (files, message) =>
    expect(pull(folderOf(files))).rejects.toThrow(message),
  );
});

describe('the list', () => {
  test('has every model under a name that leads to it, with its size and its calibration', async () => {
    hub.files = { 'm-Q6_K.gguf': other, 'x/m.gguf': gguf };
    const own = await pull('hf:me/model:Q6_K');
    await pull('hf:me/model/x/m.gguf');
    mkdirSync(join(hub.cacheDir, 'vectors'));
    await calibratedVector().save(
      cachedVectorPath(hub.cacheDir, await fingerprint(await readHeader(own)), calibratedKey()),
    );
    inOllama('registry.ollama.ai/library/tiny/1b', { model: gguf });
    inHubCache(hubCache(), { 'm-Q8_0.gguf': gguf, 'mmproj-F16.gguf': gguf });
    inHubCache(hubCache(), repository(), { name: 'me/source' });
    writeFiles(process.env.LLAMA_CACHE, {
      'me_old_m.gguf': gguf,
      'manifest=me=old=latest.json': '{}',
      'loose.gguf': gguf,
    });
    const encoder = await bytesOf({ family: 'llama-embed' });
    inLmStudio({
      'm-Q2_K.gguf': encoder,
      'm-Q3_K.gguf': gguf.subarray(0, 99999),
      'v.gguf': readFileSync(await saved(randomVector())),
    });

    const models = await listModels({ cacheDir: hub.cacheDir });
    expect(
      models.map(({ name, store, bytes, calibrated, problem }) => [name, store, bytes, calibrated, problem]),
    ).toEqual([
      ['hf:me/model/x/m.gguf', 'molace-cpp', gguf.length, false, undefined],
      ['hf:me/model:Q6_K', 'molace-cpp', other.length, true, undefined],
      ['ollama:tiny:1b', 'ollama', gguf.length, false, undefined],
      ['hf:me/model:Q8_0', 'huggingface', gguf.length, false, undefined],
      ['hf:me/source', 'huggingface', repository()['model.safetensors'].length, false, undefined],
      ['hf:me/old/m.gguf', 'llama.cpp', gguf.length, false, undefined],
      ['hf:me/model:Q2_K', 'lm-studio', encoder.length, false, expect.stringMatching(/can't be steered/)],
      ['hf:me/model:Q3_K', 'lm-studio', 99999, false, expect.stringMatching(/cut off/)],
      [join(process.env.LLAMA_CACHE, 'loose.gguf'), 'llama.cpp', gguf.length, false, undefined],
    ]);
    for (const { name, path } of models.filter(({ format, problem }) => format === 'gguf' && !problem))
      expect(await pull(name)).toBe(path);
    expect((await cli(['list', '--cache-dir', hub.cacheDir])).stdout).toMatch(
      /\nhf:me\/model:Q6_K +0\.\d MB +molace-cpp +yes\n/,
    );
  });

  test("looks in each tool's usual place, and changes nothing there", async () => {
    const home = scratch('home');
    inOllama('registry.ollama.ai/library/tiny/1b', { model: gguf }, join(home, '.ollama/models'));
    inHubCache(join(home, '.cache/huggingface/hub'), { 'm-Q8_0.gguf': gguf });
    writeFiles(home, {
      [`${process.platform === 'darwin' ? 'Library/Caches' : '.cache'}/llama.cpp/m.gguf`]: gguf,
      '.lmstudio-home-pointer': join(home, 'studio'),
      'studio/settings.json': JSON.stringify({ downloadsFolder: join(home, 'disk') }),
      'disk/me/model/m.gguf': gguf,
    });
    const state = () =>
      readdirSync(home, { recursive: true }).map((path) => [path, lstatSync(join(home, path)).mtimeMs]);
    const before = state();
    const env = {
      HOME: home,
      XDG_CACHE_HOME: '',
      HF_HOME: '',
      LLAMA_CACHE: '',
      LMSTUDIO_HOME: '',
      OLLAMA_MODELS: '',
    };
    const models = JSON.parse((await cli(['list', '--json'], { env })).stdout).filter(({ path }) =>
      path.startsWith(home),
    );
    expect(models.map(({ store }) => store)).toEqual(['ollama', 'huggingface', 'lm-studio', 'llama.cpp']);
    expect(state()).toEqual(before);
  });
});

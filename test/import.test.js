const { readdirSync, readFileSync } = require('node:fs');
const { join } = require('node:path');
const { readGguf } = require('../dist/native/gguf.js');
const { cli, node, open, root, scratch } = require('./support/fixtures.js');
const { downloads, hub, pull, storedModels } = require('./support/hub.js');
const { repository, weights, writeFiles } = require('./support/repository.js');

const folderOf = (files) => writeFiles(scratch('folder'), files);

let cacheDir;
beforeEach(() => {
  ({ cacheDir } = hub);
});

test('SmolLM3 gets its own architecture, unless llama.cpp would rotate other blocks than the model does', async () => {
  const smollm3 = (no_rope_layers) =>
    `${folderOf(repository({ config: { architectures: ['SmolLM3ForCausalLM'], no_rope_layers } }))}:F32`;
  const model = await open(smollm3([1, 1]), { vector: undefined, steering: false });
  expect(model.info).toMatchObject({ architecture: 'smollm3', layers: 2 });
  await expect(open(smollm3([1, 0]), { vector: undefined })).rejects.toThrow(/without RoPE/);
});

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
  expect(readdirSync(join(model.info.path, '..'))).toEqual(['checksums.json', 'model-Q8_0.gguf']);
});

test.each([
  ['converting', "require('node:fs/promises').rename = kill"],
  ['quantising', "addon().quantize = async (_, to) => kill(require('node:fs').writeFileSync(to, 'GGUF'))"],
])('an import that is killed while %s leaves no model, and nothing after the next try', async (_, trap) => {
  const source = `${folderOf(repository())}:Q8_0`;
  const script = `const { addon } = require('./dist/native/load.js');
      const kill = () => process.kill(process.pid, 'SIGKILL');
      ${trap};
      require('.').pullModel(...${JSON.stringify([source, { cacheDir }])});`;
  expect([(await node(['-e', script], { cwd: root })).signal, storedModels()]).toEqual(['SIGKILL', []]);
  const path = await pull(source);
  expect(readdirSync(join(path, '..'))).toHaveLength(2);
  expect(readFileSync(path).equals(readFileSync(await pull(source, { cacheDir: scratch('cache') })))).toBe(
    true,
  );
});

// The converted file fits in the larger limit, but its F32 form does not.
test.each([51_200, 230_400])(
  'an import with room for %i bytes says so, and leaves no model',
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
  [{ tokenizer: { pre_tokenizer: { type: 'constructor' } } }, /this tokenizer/],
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

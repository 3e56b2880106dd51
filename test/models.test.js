const { readFileSync, rmSync, writeFileSync } = require('node:fs');
const { writeGguf } = require('../dist/native/gguf.js');
const { addon } = require('../dist/native/load.js');
const {
  EXACT,
  expectSameReply,
  open,
  randomVector,
  saved,
  scratch,
  textFile,
  tinyModel,
} = require('./support/fixtures.js');
const { repository } = require('./support/repository.js');
const { randomTensor, writeModel } = require('./support/tiny-model.js');

test.each([
  ['a missing file', () => scratch('none.gguf'), /does not exist/],
  ['an empty file', () => textFile('empty.gguf', ''), /not a GGUF file/],
  [
    'a cut-off file',
    async () => textFile('cut.gguf', readFileSync(await tinyModel()).subarray(0, 200000)),
    /cut off/,
  ],
  ['a vector', () => saved(randomVector()), /steering vector, not a model/],
  ['a LoRA', () => tinyModel({ metadata: { 'general.type': 'adapter' } }), /is a LoRA adapter/],
  ['a projector', () => tinyModel({ metadata: { 'general.architecture': 'clip' } }), /is a projector/],
  [
    'an importance matrix',
    () => tinyModel({ metadata: { 'general.type': 'imatrix' } }),
    /is an importance matrix/,
  ],
  ['a pointer', () => textFile('m.gguf', 'version https://git-lfs.github.com/spec/v1\n'), /git lfs pull/],
  ['a saved page', () => textFile('m.gguf', '<!doctype html>'), /is a web page/],
  [
    'a safetensors file',
    () => textFile('model.safetensors', repository()['model.safetensors']),
    /Give the folder/,
  ],
  ['an encoder', () => tinyModel({ family: 'llama-embed' }), /llama-embed model can't be/],
  [
    'a setting that llama.cpp asserts on',
    () => tinyModel({ metadata: { 'llama.expert_used_count': 3 } }),
    /llama model.*n_expert_used/,
  ],
  [
    'a negative epsilon',
    () => tinyModel({ metadata: { 'llama.attention.layer_norm_rms_epsilon': { float: -1 } } }),
    /damaged.*epsilon is -1/,
  ],
  ['a missing tensor', () => tinyModel({ metadata: { 'llama.block_count': 5 } }), /llama model.*blk\.4/],
  [
    'weights that are NaN',
    () => tinyModel({ tensor: (name, shape) => randomTensor(name, shape, { normal: () => NaN }) }),
    /not finite/,
  ],
])('%s is refused with its cause', async (_, file, message) => expect(open(file())).rejects.toThrow(message));

test('an architecture on which steering does nothing is refused by name', async () => {
  const { decode } = addon();
  const unsteered = (spans) => spans.map((span) => ({ ...span, steer: undefined }));
  jest
    .spyOn(addon(), 'decode')
    .mockImplementation((context, spans, last) => decode(context, unsteered(spans), last));
  await expect(open(tinyModel({ family: 'qwen2' }))).rejects.toThrow(
    /qwen2 model can't be steered: adding a direction does not change/,
  );
});

test('a split model loads from its first part, and names the part that is needed', async () => {
  const stem = scratch('split');
  const [first, second] = [1, 2].map((part) => `${stem}-0000${part}-of-00002.gguf`);
  const tensors = [];
  const whole = await tinyModel({ tensor: (...args) => tensors[tensors.push(randomTensor(...args)) - 1] });
  // These three keys have integer types that our writer has no need of, so their type tags are patched in.
  const split = (no) => ({ 'split.no': no, 'split.count': 2, 'split.tensors.count': tensors.length });
  const retype = (file) => {
    let bytes = readFileSync(file);
    for (const key of ['split.no', 'split.count']) {
      const at = bytes.indexOf(key) + key.length;
      bytes.writeUInt32LE(2, at);
      bytes = Buffer.concat([bytes.subarray(0, at + 6), bytes.subarray(at + 8)]);
    }
    bytes.writeUInt32LE(5, bytes.indexOf('split.tensors.count') + 19);
    // The padding string takes back the four bytes that were dropped.
    const at = bytes.indexOf('PADDING');
    bytes.writeBigUInt64LE(11n, at - 8);
    writeFileSync(file, Buffer.concat([bytes.subarray(0, at), Buffer.from('    '), bytes.subarray(at)]));
  };
  await writeModel(first, {
    metadata: { ...split(0), pad: 'PADDING' },
    keep: (name) => !name.startsWith('blk.3'),
  });
  await writeGguf(
    second,
    { ...split(1), pad: 'PADDING' },
    tensors.filter(({ name }) => name.startsWith('blk.3')),
  );
  [first, second].forEach(retype);

  const options = { ...EXACT, maxTokens: 3 };
  expectSameReply(
    await (await open(first)).generate('hi', options),
    await (await open(whole)).generate('hi', options),
  );
  await expect(open(second)).rejects.toThrow(`Load ${first}`);
  rmSync(second);
  await expect(open(first)).rejects.toThrow(`needs ${second}`);
});

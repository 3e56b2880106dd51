// The files of a tiny Llama as the hub has them, in safetensors.
const { mkdirSync, writeFileSync } = require('node:fs');
const { dirname, join } = require('node:path');
const { Random } = require('../../dist/method/random.js');
const { byteSpellings, CHATML } = require('./tiny-model.js');

const config = {
  architectures: ['LlamaForCausalLM'],
  hidden_size: 64,
  intermediate_size: 96,
  num_hidden_layers: 2,
  vocab_size: 260,
  num_attention_heads: 4,
  num_key_value_heads: 2,
  max_position_embeddings: 512,
  rms_norm_eps: 1e-5,
};
const tokenizer = {
  model: {
    type: 'BPE',
    vocab: Object.fromEntries([...byteSpellings(), 'hi'].map((text, id) => [text, id])),
    merges: [['h', 'i']],
  },
  pre_tokenizer: { type: 'ByteLevel', use_regex: true },
  added_tokens: ['<|im_start|>', '<|im_end|>'].map((content, i) => ({
    id: 257 + i,
    content,
    special: true,
  })),
};
const block = {
  input_layernorm: [64],
  post_attention_layernorm: [64],
  'mlp.gate_proj': [96, 64],
  'mlp.up_proj': [96, 64],
  'mlp.down_proj': [64, 96],
  'self_attn.q_proj': [64, 64],
  'self_attn.k_proj': [32, 64],
  'self_attn.v_proj': [32, 64],
  'self_attn.o_proj': [64, 64],
};
const shapes = [
  ['embed_tokens', [260, 64]],
  ['norm', [64]],
  ...[0, 1].flatMap((i) => Object.entries(block).map(([name, shape]) => [`layers.${i}.${name}`, shape])),
];
const random = new Random(1);
const weights = Object.fromEntries(
  shapes.map(([name, [rows, columns = 1]]) => [
    name,
    Uint16Array.from({ length: rows * columns }, () => 0x3d00 + random.below(256) + 0x8000 * random.below(2)),
  ]),
);

function repository(changes = {}) {
  let offset = 0;
  const entries = shapes.map(([name, shape]) => [
    `model.${name}.weight`,
    { dtype: 'BF16', shape, data_offsets: [offset, (offset += weights[name].byteLength)] },
  ]);
  const header = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  const json = (value) => Buffer.from(JSON.stringify(value));
  return {
    'config.json': json({ ...config, ...changes.config }),
    'tokenizer.json': json({ ...tokenizer, ...changes.tokenizer }),
    'tokenizer_config.json': json({ eos_token: { content: '<|im_end|>' }, chat_template: CHATML }),
    'model.safetensors': Buffer.concat([
      Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer),
      header,
      ...Object.values(weights).map(({ buffer }) => Buffer.from(buffer)),
    ]).subarray(0, changes.cut),
  };
}

/** Writes files, given by their paths, into a folder. */
function writeFiles(folder, files) {
  for (const [path, bytes] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), bytes);
  }
  return folder;
}

module.exports = { writeFiles, repository, weights };

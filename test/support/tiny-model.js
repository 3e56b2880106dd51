// Writes small models with random F32 weights and a byte-level tokenizer.
const { floatTensor, writeGguf } = require('../../dist/native/gguf.js');
const { Random } = require('../../dist/method/random.js');

const CHATML =
  "{% for m in messages %}{{ '<|im_start|>' + m.role + '\\n' + m.content + '<|im_end|>\\n' }}{% endfor %}" +
  "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";
const CONTROL = ['<s>', '<|im_start|>', '<|im_end|>'];
const MERGES = ['Ġ t', 'h e', 'Ġt he', 'i n', 'Ġ a', 'i s', 'Ġ is', 'Y e', 'Ye s', 'N o'];

/** Byte b is token b. GPT-2's spelling moves the bytes that don't print to U+0100 and up. */
function byteSpellings() {
  let moved = 256;
  const prints = (byte) => (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
  return Array.from({ length: 256 }, (_, byte) => String.fromCodePoint(prints(byte) ? byte : moved++));
}

function tokenizer({ control = [], defined = [], template = CHATML, addBos = false, vocabularySize = 0 }) {
  const normal = [...byteSpellings(), ...MERGES.map((merge) => merge.replace(' ', ''))];
  const special = [...new Set([...CONTROL, ...control])];
  const tokens = [...normal, ...special, ...defined];
  const types = [...normal.map(() => 1), ...special.map(() => 3), ...defined.map(() => 4)];
  while (tokens.length < vocabularySize) types[tokens.push(`Ġw${tokens.length}`) - 1] = 1;
  return {
    'tokenizer.ggml.model': 'gpt2',
    'tokenizer.ggml.pre': 'gpt-2',
    'tokenizer.ggml.tokens': tokens,
    'tokenizer.ggml.token_type': Int32Array.from(types),
    'tokenizer.ggml.merges': MERGES,
    'tokenizer.ggml.bos_token_id': tokens.indexOf('<s>'),
    'tokenizer.ggml.eos_token_id': tokens.indexOf('<|im_end|>'),
    'tokenizer.ggml.add_bos_token': addBos,
    'tokenizer.chat_template': template ?? undefined,
  };
}

const attention = ({ width, heads, kvHeads }) => ({
  attn_norm: [width],
  attn_q: [width, width],
  attn_k: [width, (width / heads) * kvHeads],
  attn_v: [width, (width / heads) * kvHeads],
  attn_output: [width, width],
});
const feedForward = ({ width, inner }) => ({
  ffn_norm: [width],
  ffn_gate: [width, inner],
  ffn_up: [width, inner],
  ffn_down: [inner, width],
});
const llama = (size) => ({ ...attention(size), ...feedForward(size) });
const headNorms = ({ width, heads }) => ({ attn_q_norm: [width / heads], attn_k_norm: [width / heads] });
const gemma = (size) => ({ ...llama(size), post_attention_norm: [size.width], post_ffw_norm: [size.width] });
const mamba = ({ width }) => ({
  attn_norm: [width],
  ssm_in: [width, 4 * width],
  ssm_conv1d: [4, 2 * width],
  'ssm_conv1d.bias': [2 * width],
  ssm_x: [2 * width, 8 + 2 * 16],
  ssm_dt: [8, 2 * width],
  'ssm_dt.bias': [2 * width],
  'ssm_a.': [16, 2 * width],
  'ssm_d.': [2 * width],
  ssm_out: [2 * width, width],
});
const stateSpace = ({ width }) => ({
  'ssm.conv_kernel': 4,
  'ssm.inner_size': 2 * width,
  'ssm.state_size': 16,
  'ssm.time_step_rank': 8,
});
const WINDOW = 16;

/** For each family: its architecture's name where that differs, a block's tensors, and its own settings. */
const FAMILIES = {
  llama: { block: llama },
  mistral: { architecture: 'mistral3', block: llama },
  qwen2: {
    block: (size) => {
      const { attn_q, attn_k } = attention(size);
      return {
        ...llama(size),
        'attn_q.bias': [attn_q[1]],
        'attn_k.bias': [attn_k[1]],
        'attn_v.bias': [attn_k[1]],
      };
    },
  },
  qwen3: { block: (size) => ({ ...llama(size), ...headNorms(size) }) },
  gemma2: { block: gemma, tied: true, settings: () => ({ 'attention.sliding_window': WINDOW }) },
  gemma3: {
    block: (size) => ({ ...gemma(size), ...headNorms(size) }),
    settings: () => ({ 'attention.sliding_window': WINDOW }),
  },
  phi3: {
    block: (size) => {
      const { width, inner } = size;
      const { attn_norm, attn_output, attn_k } = attention(size);
      return {
        attn_norm,
        attn_output,
        attn_qkv: [width, width + 2 * attn_k[1]],
        ffn_norm: [width],
        ffn_up: [width, 2 * inner],
        ffn_down: [inner, width],
      };
    },
  },
  moe: {
    architecture: 'llama',
    block: ({ experts = 4, ...size }) => {
      const { width, inner } = size;
      const routed = {
        ffn_gate_exps: [width, inner, experts],
        ffn_up_exps: [width, inner, experts],
        ffn_down_exps: [inner, width, experts],
      };
      return { ...attention(size), ffn_norm: [width], ffn_gate_inp: [width, experts], ...routed };
    },
    settings: ({ experts = 4 }) => ({ expert_count: experts, expert_used_count: 2 }),
  },
  mamba: {
    block: mamba,
    settings: (size) => ({ ...stateSpace(size), 'attention.head_count': 0, 'attention.head_count_kv': 0 }),
  },
  jamba: {
    block: (size, layer) =>
      layer % 2
        ? llama(size)
        : { ...mamba(size), ssm_dt_norm: [8], ssm_b_norm: [16], ssm_c_norm: [16], ...feedForward(size) },
    settings: (size) => ({
      ...stateSpace(size),
      'attention.head_count_kv': Int32Array.from(
        { length: size.layers },
        (_, layer) => (layer % 2) * size.kvHeads,
      ),
    }),
  },
  /** An encoder: it has the same blocks, and no cache. */
  'llama-embed': { block: llama },
};

function randomTensor(name, shape, random, embedding = 1) {
  const count = shape.reduce((a, b) => a * b);
  const draw = () => {
    if (/norm/.test(name)) return 1 + 0.1 * random.normal();
    if (/ssm_a$/.test(name)) return -0.1 - random.next();
    if (/token_embd/.test(name)) return random.normal() * embedding;
    return (random.normal() * (name === 'output.weight' ? 2 : 1)) / Math.sqrt(shape[0]);
  };
  return floatTensor(name, Float32Array.from({ length: count }, draw), shape);
}

/** `tensor` makes each tensor from its name and shape, `keep` picks among them, and `metadata` overrides the file's. */
async function writeModel(
  path,
  { family = 'llama', seed = 1, tensor = randomTensor, metadata = {}, keep = () => true, ...options } = {},
) {
  const size = { width: 64, inner: 96, heads: 4, kvHeads: 2, layers: 4, context: 8192, ...options };
  const { architecture = family, block, settings = () => ({}), tied = size.tied } = FAMILIES[family];
  const own = {
    block_count: size.layers,
    context_length: size.context,
    embedding_length: size.width,
    feed_forward_length: size.inner,
    'attention.head_count': size.heads,
    'attention.head_count_kv': size.kvHeads,
    'attention.layer_norm_rms_epsilon': { float: 1e-5 },
    ...settings(size),
  };
  const vocabulary = tokenizer(options);
  const tokens = [size.width, vocabulary['tokenizer.ggml.tokens'].length];
  const shapes = Object.entries({
    token_embd: tokens,
    output_norm: [size.width],
    ...(!tied && { output: tokens }),
  });
  for (let layer = 0; layer < size.layers; layer++) {
    for (const [name, shape] of Object.entries(block(size, layer)))
      shapes.push([`blk.${layer}.${name}`, shape]);
  }
  const fullName = (name) => (/\.(bias)?$/.test(name) ? name.replace(/\.$/, '') : `${name}.weight`);
  const random = new Random(seed);
  const named = Object.fromEntries(
    Object.entries(own).map(([key, value]) => [`${architecture}.${key}`, value]),
  );
  // llama.cpp expects certain tokens of a model whose name says phi3.
  const all = {
    'general.architecture': architecture,
    'general.name': `tiny ${family.replace('phi', 'Φ')}`,
    ...named,
    ...vocabulary,
    ...metadata,
  };
  await writeGguf(
    path,
    all,
    shapes
      .map(([name, shape]) => tensor(fullName(name), shape, random, tied ? 0.12 : 1))
      .filter(({ name }) => keep(name)),
  );
  return path;
}

module.exports = { CHATML, WINDOW, byteSpellings, randomTensor, writeModel };

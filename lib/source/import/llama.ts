// How the Llama architecture's settings and tensors are named and laid out in a GGUF file.
// SmolLM3 has the same tensors, and differs only in leaving RoPE out of some blocks.
import { z } from 'zod';
import { InputError } from '../../io/check.js';
import type { Metadata } from '../../native/addon.js';
import { floatTensor, type TensorSource } from '../../native/gguf.js';
import { readPieces, type SafeTensor, widen } from './safetensors.js';
import { readDescription, UnsupportedError } from './source-files.js';

const PIECE_BYTES = 8 << 20;

/** llama.cpp's name for each architecture, by Transformers'. */
const ARCHITECTURES = new Map([
  ['LlamaForCausalLM', 'llama'],
  ['SmolLM3ForCausalLM', 'smollm3'],
]);
/** llama.cpp leaves RoPE out of every fourth block of SmolLM3, whatever the file says. */
const NO_ROPE_INTERVAL = 4;

const NAMES = new Map(
  Object.entries({
    'model.embed_tokens': 'token_embd',
    'model.norm': 'output_norm',
    lm_head: 'output',
    input_layernorm: 'attn_norm',
    'self_attn.q_proj': 'attn_q',
    'self_attn.k_proj': 'attn_k',
    'self_attn.v_proj': 'attn_v',
    'self_attn.o_proj': 'attn_output',
    post_attention_layernorm: 'ffn_norm',
    'mlp.gate_proj': 'ffn_gate',
    'mlp.up_proj': 'ffn_up',
    'mlp.down_proj': 'ffn_down',
  }),
);

const size = z
  .int()
  .positive()
  .max(2 ** 24);
const ropeSchema = z
  .object({
    rope_type: z.string().optional(),
    type: z.string().optional(),
    rope_theta: z.number().optional(),
    factor: z.number().default(8),
    low_freq_factor: z.number().default(1),
    high_freq_factor: z.number().default(4),
    original_max_position_embeddings: size.default(8192),
  })
  .nullish();

const configSchema = z
  .object({
    hidden_size: size,
    intermediate_size: size,
    num_hidden_layers: size,
    num_attention_heads: size,
    num_key_value_heads: size.nullish(),
    head_dim: size.nullish(),
    vocab_size: size,
    max_position_embeddings: size,
    rms_norm_eps: z.number(),
    hidden_act: z.string().default('silu'),
    rope_theta: z.number().default(10000),
    rope_scaling: ropeSchema,
    rope_parameters: ropeSchema,
    no_rope_layer_interval: size.default(NO_ROPE_INTERVAL),
    no_rope_layers: z.array(z.number()).nullish(),
    use_sliding_window: z.boolean().nullish(),
  })
  .transform((config) => {
    const rope = config.rope_parameters ?? config.rope_scaling;
    return {
      ...config,
      rope,
      ropeType: rope?.rope_type ?? rope?.type ?? 'default',
      ropeBase: rope?.rope_theta ?? config.rope_theta,
      headSize: config.head_dim ?? config.hidden_size / config.num_attention_heads,
    };
  });

export type LlamaConfig = z.output<typeof configSchema> & { architecture: string };

export async function readConfig(folder: string): Promise<LlamaConfig> {
  const { architectures } = await readDescription(
    folder,
    'config.json',
    z.object({ architectures: z.array(z.string()).optional() }),
  );
  if (!architectures)
    throw new InputError(
      `${folder} has no config.json that names an architecture. Give a model's folder or a GGUF file.`,
    );
  const architecture = ARCHITECTURES.get(architectures[0]);
  if (!architecture) throw new UnsupportedError(`the ${architectures[0]} architecture`);
  const config = await readDescription(folder, 'config.json', configSchema);
  if (config.hidden_act !== 'silu') throw new UnsupportedError(`the ${config.hidden_act} activation`);
  if (!['default', 'llama3'].includes(config.ropeType))
    throw new UnsupportedError(`${config.ropeType} RoPE scaling`);
  if (config.use_sliding_window) throw new UnsupportedError('sliding-window attention');
  const usuallyRotates = (block: number) => (block + 1) % NO_ROPE_INTERVAL !== 0;
  const usualRope =
    config.no_rope_layers?.every((rotates, block) => Boolean(rotates) === usuallyRotates(block)) ??
    config.no_rope_layer_interval === NO_ROPE_INTERVAL;
  if (!usualRope) throw new UnsupportedError('this pattern of blocks without RoPE');
  return { ...config, architecture };
}

export function llamaMetadata(config: LlamaConfig): Metadata {
  const settings = {
    block_count: config.num_hidden_layers,
    context_length: config.max_position_embeddings,
    embedding_length: config.hidden_size,
    feed_forward_length: config.intermediate_size,
    vocab_size: config.vocab_size,
    'attention.head_count': config.num_attention_heads,
    'attention.head_count_kv': config.num_key_value_heads ?? config.num_attention_heads,
    'attention.key_length': config.headSize,
    'attention.value_length': config.headSize,
    'attention.layer_norm_rms_epsilon': { float: config.rms_norm_eps },
    'rope.dimension_count': config.headSize,
    'rope.freq_base': { float: config.ropeBase },
  };
  const { architecture } = config;
  return {
    'general.architecture': architecture,
    ...Object.fromEntries(Object.entries(settings).map(([key, value]) => [`${architecture}.${key}`, value])),
  };
}

/** Llama 3 slows the long wavelengths by `factor`, leaves the short ones, and blends between. */
function ropeFactors({ rope, ropeType, ropeBase, headSize }: LlamaConfig): TensorSource[] {
  if (!rope || ropeType !== 'llama3') return [];
  const factors = Float32Array.from({ length: headSize / 2 }, (_, i) => {
    const turns = rope.original_max_position_embeddings / (2 * Math.PI * ropeBase ** ((2 * i) / headSize));
    const blend = Math.min(
      1,
      Math.max(0, (turns - rope.low_freq_factor) / (rope.high_freq_factor - rope.low_freq_factor)),
    );
    return 1 / ((1 - blend) / rope.factor + blend);
  });
  return [floatTensor('rope_freqs.weight', factors)];
}

/** Transformers rotates a head's row i with row i + n/2; llama.cpp rotates neighbours. */
function interleave(head: Buffer, rows: number): Buffer {
  const rowBytes = head.length / rows;
  const row = (i: number) => head.subarray(i * rowBytes, (i + 1) * rowBytes);
  const result = Buffer.alloc(head.length);
  const half = rows / 2;
  for (let i = 0; i < half; i++) {
    result.set(row(i), 2 * i * rowBytes);
    result.set(row(half + i), (2 * i + 1) * rowBytes);
  }
  return result;
}

function convert(
  tensor: SafeTensor,
  { headSize }: LlamaConfig,
  onPiece: (bytes: number) => void,
): TensorSource {
  const match = /^(?:model\.layers\.(\d+)\.)?(.+)\.(weight|bias)$/.exec(tensor.name);
  const part = match && NAMES.get(match[2]);
  if (!part) throw new UnsupportedError(`the tensor ${tensor.name}`);
  if (!['F32', 'F16', 'BF16'].includes(tensor.dtype))
    throw new UnsupportedError(`weights of type ${tensor.dtype}`);
  const rotated = part === 'attn_q' || part === 'attn_k';
  if (
    rotated &&
    (headSize % 2 !== 0 || tensor.shape[0] % headSize !== 0 || tensor.bytes % tensor.shape[0] !== 0)
  ) {
    throw new InputError(`${tensor.name} does not have the heads that config.json describes.`);
  }
  const isVector = tensor.shape.length === 1;
  return {
    name: `${match[1] ? `blk.${match[1]}.` : ''}${part}.${match[3]}`,
    type: isVector ? 'f32' : tensor.dtype.toLowerCase(),
    shape: tensor.shape.toReversed(),
    async *data() {
      for await (const piece of readPieces(
        tensor,
        rotated ? (tensor.bytes / tensor.shape[0]) * headSize : PIECE_BYTES,
      )) {
        onPiece(piece.length);
        const ordered = rotated ? interleave(piece, headSize) : piece;
        yield isVector ? widen(tensor.dtype, ordered) : ordered;
      }
    },
  };
}

export function llamaTensors(
  tensors: SafeTensor[],
  config: LlamaConfig,
  onPiece: (bytes: number) => void,
): TensorSource[] {
  const weights = tensors.filter(({ name }) => !name.endsWith('rotary_emb.inv_freq'));
  const converted = weights.map((tensor) => convert(tensor, config, onPiece));
  const names = new Set(converted.map(({ name }) => name));
  const parts = [...NAMES.values()].filter((part) => /^(attn|ffn)_/.test(part));
  const inBlock = (block: number) => parts.map((part) => `blk.${block}.${part}`);
  const blocks = Array.from({ length: Math.min(config.num_hidden_layers, names.size + 1) }, (_, block) =>
    inBlock(block),
  );
  const missing = ['token_embd', 'output_norm', ...blocks.flat()].find(
    (name) => !names.has(`${name}.weight`),
  );
  if (missing)
    throw new InputError(`The weights lack ${missing}. Check that every safetensors file is there.`);
  return [...ropeFactors(config), ...converted];
}

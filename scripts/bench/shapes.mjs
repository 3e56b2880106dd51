// Writes models of random weights in real shapes, already quantised.
import { randomBytes } from 'node:crypto';
import { randomTensor, writeModel } from '../../test/support/tiny-model.js';

const ONE_B = {
  width: 2048,
  inner: 8192,
  heads: 32,
  kvHeads: 8,
  layers: 16,
  vocabularySize: 128256,
  tied: true,
};

export const SHAPES = {
  '1B': ONE_B,
  '1.7B': { ...ONE_B, kvHeads: 32, layers: 24, vocabularySize: 49152 },
  '8B': { width: 4096, inner: 14336, heads: 32, kvHeads: 8, layers: 32, vocabularySize: 150000 },
  MoE: { ...ONE_B, family: 'moe', inner: 2048, experts: 8 },
  small: { width: 256, inner: 512, heads: 4, kvHeads: 1, layers: 4, vocabularySize: 49152, context: 16384 },
};

/** Besides Q4_K_M, the types that are raced. */
export const QUANTS = ['Q8_0', 'Q3_K', 'IQ4_XS', 'IQ4_NL', 'MXFP4', 'F16', 'BF16'];

/**
 * A block's bytes, and its 16-bit scales by offset, which give the weights a deviation of about 0.02. MXFP4's scale is
 * the first byte alone, and a 16-bit float is a block whose exponent is fixed by `bits`.
 */
const BLOCKS = {
  q3_K: { bytes: 110, scales: { 108: 0x1019 } },
  q4_K: { bytes: 144, scales: { 0: 0x0600, 2: 0x11a0 } },
  q6_K: { bytes: 210, scales: { 208: 0x010c } },
  q8_0: { bytes: 34, scales: { 0: 0x0cea } },
  iq4_xs: { bytes: 136, scales: { 0: 0x0110 } },
  iq4_nl: { bytes: 18, scales: { 0: 0x0cea } },
  mxfp4: { bytes: 17, first: 120 },
  f16: { bytes: 2, bits: { random: 0x83ff, exponent: 0x2400 } },
  bf16: { bytes: 2, bits: { random: 0x807f, exponent: 0x3c80 } },
};

function* randomBlocks(type, bytes) {
  const { bytes: size, scales = {}, first, bits } = BLOCKS[type];
  const pool = randomBytes(size * 99991);
  for (let at = 0; at < pool.length; at += size) {
    for (const [offset, half] of Object.entries(scales)) pool.writeUInt16LE(half, at + Number(offset));
    if (first) pool[at] = first;
    if (bits) pool.writeUInt16LE((pool.readUInt16LE(at) & bits.random) | bits.exponent, at);
  }
  for (let left = bytes; left > 0; left -= pool.length) yield pool.subarray(0, left);
}

/** Q4_K_M keeps the output, and two matrices in half of the blocks, at six bits. */
function typeOf(quant, name, { layers, tied }) {
  if (quant !== 'Q4_K_M') return Object.keys(BLOCKS).find((type) => type.toUpperCase() === quant);
  const [layer, eighth] = [Number(/^blk\.(\d+)\.(attn_v|ffn_down)/.exec(name)?.[1]), layers / 8];
  const finer =
    layer < eighth ||
    layer >= 7 * eighth ||
    (layer - eighth) % 3 === 2 ||
    name === (tied ? 'token_embd.weight' : 'output.weight');
  return finer ? 'q6_K' : 'q4_K';
}

export function writeShape(path, shape, quant) {
  function tensor(name, dimensions, random) {
    if (dimensions.length === 1 || name.includes('gate_inp')) return randomTensor(name, dimensions, random);
    const type = typeOf(quant, name, SHAPES[shape]);
    return { name, type, shape: dimensions, data: (bytes) => randomBlocks(type, bytes) };
  }
  return writeModel(path, { ...SHAPES[shape], tensor });
}

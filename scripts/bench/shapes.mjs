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
  '8B': { width: 4096, inner: 14336, heads: 32, kvHeads: 8, layers: 32, vocabularySize: 150000 },
  MoE: { ...ONE_B, family: 'moe', inner: 2048, experts: 8 },
  small: { width: 256, inner: 512, heads: 4, kvHeads: 1, layers: 4, vocabularySize: 49152, context: 16384 },
};

/** A block's bytes, and its 16-bit scales by offset, which give the weights a deviation of about 0.02. */
const BLOCKS = {
  q3_K: { bytes: 110, scales: { 108: 0x1019 } },
  q4_K: { bytes: 144, scales: { 0: 0x0600, 2: 0x11a0 } },
  q6_K: { bytes: 210, scales: { 208: 0x010c } },
  q8_0: { bytes: 34, scales: { 0: 0x0cea } },
};

function* randomBlocks(type, bytes) {
  const block = BLOCKS[type];
  const pool = randomBytes(block.bytes * 9973);
  for (let at = 0; at < pool.length; at += block.bytes) {
    for (const [offset, half] of Object.entries(block.scales)) pool.writeUInt16LE(half, at + Number(offset));
  }
  for (let left = bytes; left > 0; left -= pool.length) yield pool.subarray(0, left);
}

/** Q4_K_M keeps the output, and two matrices in half of the blocks, at six bits. */
function typeOf(quant, name, { layers, tied }) {
  if (quant !== 'Q4_K_M') return { Q8_0: 'q8_0', Q3_K: 'q3_K' }[quant];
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

// Which of llama.cpp's architectures can't be used. Steering needs each block's output, one row for each token, under
// the name `l_out`. test/architectures.test.js holds this table to llama.cpp's source.
import { join } from 'node:path';
import { messageOf } from '../io/check.js';
import { inScratchFolder } from '../io/whole-file.js';
import { writeGguf } from '../native/gguf.js';
import { addon } from '../native/load.js';

export const WRITES_NO_TEXT = 'it does not write text token by token, as a chat model does';

export const UNSTEERABLE: Record<string, readonly string[]> = {
  'llama.cpp does not expose the output of its blocks': [
    'maion-coder',
    'nemotron_h',
    'nemotron_h_moe',
    'plamo2',
  ],
  'its blocks pass on several streams for each token, and steering needs one': [
    'deepseek4',
    'deepseek41',
    'gemma3n',
    'glm5-next',
    'hy_v4',
    'metis16',
    'qwen4exp',
  ],
  'it is a draft head, which only speeds up another model': ['dflash', 'eagle3', 'gemma4-assistant'],
  [WRITES_NO_TEXT]: [
    ...['bert', 'eurobert', 'jina-bert-v2', 'jina-bert-v3', 'modern-bert', 'neo-bert', 'nomic-bert'],
    ...['nomic-bert-moe', 'gemma-embedding', 'gemma-embedding2', 'llama-embed', 't5', 't5encoder'],
    ...['dream', 'llada', 'llada-moe', 'rnd1', 'clef', 'vllm-decision2', 'wavtokenizer-dec'],
  ],
};

export const whyUnsteerable = (architecture: string): string | undefined =>
  Object.keys(UNSTEERABLE).find((reason) => UNSTEERABLE[reason].includes(architecture));

/** llama.cpp has no list to offer, so it is given a file with nothing but the name, and its complaint is read. */
export const isKnownArchitecture = (architecture: string): Promise<boolean> =>
  inScratchFolder(async (folder) => {
    const path = join(folder, 'empty.gguf');
    await writeGguf(path, { 'general.architecture': architecture }, []);
    const complaint = await addon()
      .loadModel(path, { repack: false, devices: [], gpuLayers: 0 }, new Int32Array(2))
      .then(() => '', messageOf);
    return !/(unknown|unsupported) model architecture/.test(complaint);
    // With nowhere to write that file, the question is left to the load itself.
  }).catch(() => true);

import type { CommandModule } from 'yargs';
import { formatBytes } from '../io/file-bytes.js';
import type { ListedModel } from '../source/list.js';
import { cacheOption } from './shared-options.js';
import { formatTable, print, printJson, say } from './terminal.js';

function row({ name, bytes, store, calibrated, format, problem }: ListedModel): string[] {
  const note = problem ?? (format === 'safetensors' ? 'Safetensors, imported on first use.' : '');
  return [name, formatBytes(bytes), store, calibrated ? 'yes' : 'no', note];
}

export const listCommand: CommandModule<
  object,
  { json: boolean | undefined; 'cache-dir': string | undefined }
> = {
  command: 'list',
  describe: "List the models on this machine, with Ollama's, LM Studio's, llama.cpp's and Hugging Face's",
  builder: (yargs) =>
    yargs.options({ json: { type: 'boolean', describe: 'Print one JSON list' }, ...cacheOption }),
  async handler({ json, cacheDir }) {
    const { listModels } = await import('../model/catalog.js');
    const models = await listModels({ cacheDir });
    if (json) printJson(models);
    else if (models.length === 0) say('No models were found. Get one with "molace-cpp pull hf:owner/repo".');
    else print(formatTable([['NAME', 'SIZE', 'KEPT BY', 'CALIBRATED', ''], ...models.map(row)]));
  },
};

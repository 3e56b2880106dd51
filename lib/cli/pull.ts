import type { CommandModule } from 'yargs';
import { cacheOption, MODEL } from './shared-options.js';
import { print, progressBar } from './terminal.js';

export const pullCommand: CommandModule<object, { model: string; 'cache-dir': string | undefined }> = {
  command: 'pull <model>',
  describe: "Download or import a model, and print its GGUF file's path",
  builder: (yargs) => yargs.positional('model', { ...MODEL, demandOption: true }).options(cacheOption),
  async handler(args) {
    const { pullModel } = await import('../model/load.js');
    const { readHeader } = await import('../source/header.js');
    const { path } = await readHeader(
      await pullModel(args.model, { cacheDir: args.cacheDir, onProgress: progressBar.update }),
    );
    print(`${path}\n`);
  },
};

import type { CommandModule } from 'yargs';
import { cacheOption, MODEL } from './shared-options.js';
import { print, progressBar, say } from './terminal.js';

export const pullCommand: CommandModule<object, { model: string; 'cache-dir': string | undefined }> = {
  command: 'pull <model>',
  describe: "Download or import a model, and print its GGUF file's path",
  builder: (yargs) => yargs.positional('model', { ...MODEL, demandOption: true }).options(cacheOption),
  async handler(args) {
    const { locateModel } = await import('../model/catalog.js');
    const { readHeader } = await import('../source/header.js');
    const { obtain } = await import('../source/pull.js');
    const options = { cacheDir: args.cacheDir, onProgress: progressBar.update, onNotice: say };
    const { path } = await readHeader(await obtain(await locateModel(args.model, options)));
    print(`${path}\n`);
  },
};

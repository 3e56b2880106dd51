import type { CommandModule, InferredOptionTypes } from 'yargs';
import { checkOutput } from './output-path.js';
import { choice, loadingOptions, loadOptionsOf, MODEL, number, text } from './shared-options.js';
import { print, progressBar, say } from './terminal.js';

const options = {
  output: { ...text('The vector file to write'), alias: 'o', demandOption: true },
  pairs: text(
    'CSV, JSON Lines or JSON with "positive" and "negative", or with CAA\'s fields [default: built in]',
  ),
  'positive-file': {
    ...text("Raw prompts, one on each line, as for llama.cpp's cvector-generator"),
    implies: 'negative-file',
    conflicts: 'pairs',
  },
  'negative-file': { ...text('Their opposites, line for line'), implies: 'positive-file' },
  method: choice('[default: mean]', ['mean', 'pca', 'probe']),
  layer: number('layer', 'The block to read, counted from 0 [default: three quarters of the depth]'),
  calibrate: {
    type: 'boolean',
    describe: 'Also fit the reference gate, so that the file needs no first-use work',
  },
  ...loadingOptions,
} as const;

export const extractCommand: CommandModule<object, InferredOptionTypes<typeof options> & { model: string }> =
  {
    command: 'extract <model>',
    describe: 'Make a steering vector from pairs of prompts: the built-in ones on stance, or your own',
    builder: (yargs) => yargs.positional('model', { ...MODEL, demandOption: true }).options(options),
    async handler(args) {
      const { loadModel, readPairs } = await import('../index.js');
      const { carriesSignal } = await import('../calibration/extract.js');
      const { method, layer, output } = args;
      const { positiveFile: positive, negativeFile: negative } = args;
      checkOutput(output, [args.model, args.pairs, positive, negative]);
      const source = positive === undefined || negative === undefined ? args.pairs : { positive, negative };
      const pairs = source === undefined ? undefined : await readPairs(source);
      await using model = await loadModel(args.model, { ...loadOptionsOf(args), steering: false });
      checkOutput(output, [model.info.path]);

      const onProgress = progressBar.update;
      const extract = () => model.extract(pairs, { method, layer, onProgress });
      // With neither pairs nor a method, it is the model's own vector that is calibrated.
      const calibrate = async () =>
        model.calibrate({ vector: pairs || method ? await extract() : undefined, layer, onProgress });
      const vector = await (args.calibrate ? calibrate() : extract());
      await vector.save(output);

      const { separability, pairs: count } = vector.origin;
      const heldOut =
        separability === undefined
          ? 'too few to hold any out'
          : `held-out separability ${separability.toFixed(2)}`;
      say(`Layer ${vector.layers[0]}, ${count} ${count === 1 ? 'pair' : 'pairs'}, ${heldOut}.`);
      if (!carriesSignal(vector.origin))
        say(
          'These pairs carry no signal beyond chance. Check that all differ in the same thing, the same way round.',
        );
      print(`${output}\n`);
    },
  };

#!/usr/bin/env node
// Commands import the library only when they run, which keeps --help quick. So does yargs 17: 18 takes twice as
// long to load.
import yargs from 'yargs/yargs';
import { packageVersion } from '../io/built-in.js';
import { buildCommand } from './build.js';
import { evalCommand } from './eval.js';
import { extractCommand } from './extract.js';
import { inspectCommand } from './inspect.js';
import { listCommand } from './list.js';
import { pullCommand } from './pull.js';
import { connectWorkers, workerCommand } from './rpc.js';
import { runCommand } from './run.js';
import { serveCommand } from './serve.js';
import { withFlagName } from './shared-options.js';
import { progressBar, say } from './terminal.js';

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') say(`molace-cpp: Could not write the result: ${error.message}`);
  process.exit(error.code === 'EPIPE' ? 0 : 1);
});

async function main(): Promise<void> {
  await yargs(process.argv.slice(2))
    .scriptName('molace-cpp')
    .version(packageVersion())
    .locale('en')
    .parserConfiguration({
      'greedy-arrays': false,
      'parse-positional-numbers': false,
      'populate--': true,
      'dot-notation': false,
    })
    .command(runCommand)
    .command(pullCommand)
    .command(listCommand)
    .command(extractCommand)
    .command(evalCommand)
    .command(serveCommand)
    .command(workerCommand)
    .command(inspectCommand)
    .command(buildCommand)
    .middleware(({ rpc }) => (typeof rpc === 'string' ? connectWorkers(rpc) : undefined))
    .demandCommand(1, 'Name a command')
    .recommendCommands()
    .strict()
    .wrap(Math.min(110, process.stdout.columns || 110))
    .fail((message: string | null, error: Error | undefined) => {
      throw message
        ? new Error(`${message.replace(/\.$/, '')}. See "molace-cpp --help".`.replace('?.', '?'))
        : (error as Error);
    })
    .parseAsync();
}

main().then(
  () => progressBar.clear(),
  (error: unknown) => {
    say(`molace-cpp: ${withFlagName(error, process.argv)}`);
    process.exitCode = 1;
  },
);

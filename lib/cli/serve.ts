import { once } from 'node:events';
import { basename, extname } from 'node:path';
import type { CommandModule, InferredOptionTypes } from 'yargs';
import type { Vector } from '../vector/vector.js';
import {
  list,
  loadingOptions,
  loadOptionsOf,
  MODEL,
  number,
  steeringOf,
  steeringOptions,
  text,
} from './shared-options.js';
import { print, progressBar, say } from './terminal.js';

const serving = {
  host: text('Any but loopback needs a key [default: 127.0.0.1]'),
  port: number('port', '0 takes a free one [default: 8080]'),
  'api-key': text('The key that clients must send [default: MOLACE_API_KEY]'),
  parallel: number('parallel', 'Requests that run at once [default: 8]'),
  queue: number('queue', 'Requests that may wait; more get 429 [default: 32]'),
  'allow-host': list('A name by which clients may call this machine'),
  'allow-origin': list('A web origin that may call the API'),
  'named-vector': list('NAME=FILE, a vector that requests may ask for'),
} as const;

const options = { ...serving, ...steeringOptions, ...loadingOptions };

const ownName = (file: string) => basename(file, extname(file));

/** Reads NAME=FILE, or a bare file. */
function splitName(entry: string): [name: string, file: string] {
  const match = /^([\w.-]+)=(.+)$/.exec(entry);
  return match ? [match[1], match[2]] : [ownName(entry), entry];
}

export const serveCommand: CommandModule<object, InferredOptionTypes<typeof options> & { model: string }> = {
  command: 'serve <model>',
  describe: 'Serve an OpenAI-compatible API and a playground',
  builder: (yargs) =>
    yargs
      .positional('model', { ...MODEL, demandOption: true })
      .options(options)
      .group(Object.keys(serving), 'Server:'),
  async handler(args) {
    const { loadModel } = await import('../model/load.js');
    const { loadVector } = await import('../vector/vector.js');
    const { checkServeOptions, serve } = await import('../server/server.js');
    const {
      host,
      port,
      parallel,
      queue,
      allowHost,
      allowOrigin,
      apiKey = process.env.MOLACE_API_KEY || undefined,
    } = args;
    const settings = checkServeOptions({ host, port, parallel, queue, allowHost, allowOrigin, apiKey });
    const vectors = new Map<string, Vector>();
    if (args.vector !== undefined) vectors.set(ownName(args.vector), await loadVector(args.vector));
    for (const [name, file] of (args.namedVector ?? []).map(splitName))
      vectors.set(name, await loadVector(file));

    await using model = await loadModel(args.model, { ...loadOptionsOf(args), steering: steeringOf(args) });
    // Whatever a vector needs first is done now, not in some client's request.
    for (const vector of vectors.values())
      await model.generate('Hi', { maxTokens: 0, steering: { vector }, onProgress: progressBar.update });
    const server = await serve(model, settings, vectors);
    say(`The API is at ${server.url}/v1, and the playground at ${server.url}`);
    print(`${server.url}\n`);

    // With the listeners gone, a second signal ends the process at once.
    const listening = new AbortController();
    await Promise.race(
      ['SIGTERM', 'SIGINT'].map((name) => once(process, name, { signal: listening.signal })),
    );
    listening.abort();
    say('Finishing the requests that are running.');
    await server.close();
  },
};

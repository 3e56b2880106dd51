// Both ends of llama.cpp's RPC: being a worker, and using some.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { CommandModule, InferredOptionTypes } from 'yargs';
import { deviceOptions, number, text } from './shared-options.js';
import { say } from './terminal.js';

const CHILD = 'MOLACE_RPC_CHILD';
const ENDPOINT = /^[\w.-]+:\d{1,5}$/;
/** The exit code of a child that has lost a worker, as in native/llama-log.cpp. */
const WORKER_LOST = 69;
const FORWARDED = ['SIGINT', 'SIGTERM'] as const;

/** Runs this same command in a child process, and ends as that does, or says what ended it. */
async function supervise(endpoints: readonly string[]): Promise<never> {
  const child = spawn(process.execPath, [...process.execArgv, ...process.argv.slice(1)], {
    stdio: 'inherit',
    env: { ...process.env, [CHILD]: '1' },
  });
  for (const name of FORWARDED)
    process.on(name, () => {
      // A terminal sends Ctrl-C to both processes by itself.
      if (name !== 'SIGINT' || !process.stdin.isTTY) child.kill(name);
    });
  const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals | null];
  if (code === 0 || code === 1 || FORWARDED.some((name) => name === signal)) process.exit(code ?? 130);
  if (code !== WORKER_LOST)
    throw new Error(`The process that ran the model ended with ${signal ?? `code ${code}`}.`);
  throw new Error(
    `Lost or could not reach an RPC worker among ${endpoints.join(', ')}. Check that each is running, with this version.`,
  );
}

/** llama.cpp aborts on a wrong host or a lost worker, so only a child process connects. */
export async function connectWorkers(list: string): Promise<void> {
  const endpoints = [...new Set(list.split(',').map((endpoint) => endpoint.trim()))];
  const bad = endpoints.find((endpoint) => !ENDPOINT.test(endpoint));
  if (bad !== undefined) throw new Error(`Expected host:port for --rpc, but got "${bad}".`);
  if (!process.env[CHILD]) return supervise(endpoints);
  const { addon } = await import('../native/load.js');
  for (const endpoint of endpoints) addon().connectWorker(endpoint);
}

const options = {
  host: text('Anyone who reaches it controls this process [default: 127.0.0.1]'),
  port: number('port', '[default: 50052]'),
  ...deviceOptions,
} as const;

export const workerCommand: CommandModule<object, InferredOptionTypes<typeof options>> = {
  command: 'worker',
  describe: "Lend this machine to another's --rpc",
  builder: (yargs) => yargs.options(options),
  async handler({ host = '127.0.0.1', port = 50052, backend = 'auto', threads }) {
    const { z } = await import('zod');
    const { check } = await import('../io/check.js');
    const { loadSchema } = await import('../model/options.js');
    const { offloadDevices } = await import('../native/backends.js');
    const { addon } = await import('../native/load.js');
    const { defaultThreads } = await import('../native/threads.js');
    const { isLoopback } = await import('../server/guard.js');
    check(loadSchema.extend({ port: z.int().min(1).max(65535) }), { threads, port }, 'options');

    const devices = offloadDevices(backend, say).map(({ name }) => name);
    if (!isLoopback(host))
      say('The RPC protocol has no authentication. Use it only on a network that you trust.');
    say(`Serving ${devices.join(', ') || 'the CPU'} on ${host}:${port}.`);
    await addon().serveWorker(
      `${host}:${port}`,
      devices.length > 0 ? devices : ['CPU'],
      threads ?? defaultThreads(),
    );
  },
};

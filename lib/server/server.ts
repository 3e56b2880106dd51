import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import { type AddressInfo, isIPv6, type Socket } from 'node:net';
import { hostname } from 'node:os';
import { basename } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { z } from 'zod';
import { check, InputError } from '../io/check.js';
import type { Model } from '../model/model.js';
import { createApp } from './app.js';
import { isLoopback } from './guard.js';
import type { Vectors } from './options.js';

/**
 * A client that takes none of its reply is dropped within twice this time, since Node lets a timeout pass once where
 * any of a write was sent.
 */
const STALLED_MS = 30_000;

const origin = z
  .string()
  .refine(
    (text) => URL.canParse(text) && /^[a-z-]+:\/\/[^/]+$/.test(text),
    'an origin such as http://localhost:3000',
  );

const serveSchema = z.strictObject({
  host: z.string().min(1).default('127.0.0.1'),
  port: z.int().min(0).max(65535).default(8080),
  apiKey: z.string().min(1).optional(),
  parallel: z.int().min(1).max(64).default(8),
  queue: z.int().min(0).max(10_000).default(32),
  allowHost: z.array(z.string()).default([]),
  allowOrigin: z.array(origin).default([]),
});

export type ServeOptions = z.input<typeof serveSchema>;

export interface Server {
  url: string;
  /** Takes no more requests, and waits for those that it has. */
  close(): Promise<void>;
}

export function checkServeOptions(options: ServeOptions): z.output<typeof serveSchema> {
  const settings = check(serveSchema, options, 'options');
  if (!isLoopback(settings.host) && settings.apiKey === undefined) {
    throw new InputError(
      `Other machines could reach ${settings.host}, so it needs a key. Give --api-key or set MOLACE_API_KEY.`,
    );
  }
  return settings;
}

export async function serve(
  model: Model,
  options: ServeOptions = {},
  vectors: Vectors = new Map(),
): Promise<Server> {
  const { host, port, apiKey, parallel, queue, allowHost, allowOrigin } = checkServeOptions(options);
  const hosts = [...allowHost, ...(isLoopback(host) ? [] : [host, hostname()])];
  const name = basename(model.info.path, '.gguf');
  const listener = getRequestListener(
    createApp(model, { name, vectors, parallel, queue, apiKey, hosts, origins: allowOrigin }).fetch,
    // Node itself discards a body that nobody read, and keeps the connection. The adapter would cut it short.
    { overrideGlobalObjects: false, autoCleanupIncoming: false },
  );

  const connections = new Map<Socket, Set<IncomingMessage>>();
  /** Node would wait for ever on a connection that has sent no request, or half of one. */
  function dropIfIdle(socket: Socket): void {
    if (![...(connections.get(socket) ?? [])].some(({ complete }) => complete)) socket.destroy();
  }

  const server = createServer((request, response) => {
    const { socket } = request;
    connections.get(socket)?.add(request);
    response.setTimeout(STALLED_MS, () =>
      response.writableLength > 0 ? response.destroy() : response.setTimeout(STALLED_MS),
    );
    response.once('close', () => {
      connections.get(socket)?.delete(request);
      if (!server.listening) dropIfIdle(socket);
    });
    void listener(request, response);
  });
  // `close` calls this. Node's own would also cut off a finished reply that its client is still reading.
  server.closeIdleConnections = () => connections.forEach((_, socket) => dropIfIdle(socket));
  server.on('connection', (socket) => {
    connections.set(socket, new Set());
    socket.once('close', () => connections.delete(socket));
  });
  await once(server.listen(port, host), 'listening').catch((error: NodeJS.ErrnoException) => {
    throw new InputError(
      `Could not listen on ${host}, port ${port} (${error.code}). Give another --host or --port.`,
    );
  });
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    async close() {
      await once(server.close(), 'close');
    },
  };
}

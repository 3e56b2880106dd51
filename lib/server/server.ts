import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { hostname } from 'node:os';
import { basename } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { z } from 'zod';
import { check, InputError } from '../io/check.js';
import type { Model } from '../model/model.js';
import { createApp } from './app.js';
import { isLoopback } from './guard.js';
import type { Vectors } from './requests.js';

/** A client that takes none of its reply for this long is dropped, or it would hold its slot for ever. */
const STALLED_MS = 60_000;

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
    { overrideGlobalObjects: false },
  );

  const server = createServer((request, response) => {
    response.setTimeout(STALLED_MS, () =>
      response.writableLength > 0 ? response.destroy() : response.setTimeout(STALLED_MS),
    );
    response.once('close', () => server.listening || server.closeIdleConnections());
    void listener(request, response);
  });
  await once(server.listen(port, host), 'listening').catch((error: NodeJS.ErrnoException) => {
    throw new InputError(
      `Could not listen on ${host}, port ${port} (${error.code}). Give another --host or --port.`,
    );
  });
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    close: async () => void (await once(server.close(), 'close')),
  };
}

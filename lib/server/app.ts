// The routes.
import { finished } from 'node:stream/promises';
import type { HttpBindings } from '@hono/node-server';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { type Context, Hono } from 'hono';
import { cors } from 'hono/cors';
import { secureHeaders } from 'hono/secure-headers';
import { getMimeType } from 'hono/utils/mime';
import { page } from '../io/pages.js';
import { RecentlyUsed } from '../io/recently-used.js';
import type { Model } from '../model/model.js';
import { answer } from './answer.js';
import { readBody } from './body.js';
import { chatCompletions } from './chat-completions.js';
import { completions } from './completions.js';
import { ApiError } from './errors.js';
import { checkCaller, checkKey } from './guard.js';
import { createMetrics } from './metrics.js';
import type { Vectors } from './options.js';
import { responses } from './responses.js';
import { type Route, type Served, unixSeconds } from './route.js';
import { Slots } from './slots.js';
import { Spellings } from './spellings.js';

const ROUTES: Record<string, Route> = {
  '/v1/chat/completions': chatCompletions,
  '/v1/responses': responses,
  '/v1/completions': completions,
};
const IGNORED_HEADER = 'Molace-Ignored-Fields';
/** The playground's files that are not named after it. */
const SHARED_WITH_REPORT = ['theme.css', 'elements.js'];
const RECENT_ITEM_CHARACTERS = 16e6;

export interface AppSettings {
  name: string;
  vectors: Vectors;
  parallel: number;
  queue: number;
  apiKey: string | undefined;
  hosts: readonly string[];
  origins: readonly string[];
}

/** `over` fires once the request needs the model no more: it is answered, or its client has left. */
type Env = { Bindings: HttpBindings; Variables: { over: AbortController } };

/** Blames the base URL only where another would have led to a route. */
function notServed(method: string, path: string): ApiError {
  if (Object.hasOwn(ROUTES, path)) return new ApiError(405, 'method_not_allowed', `${path} takes only POST.`);
  const paths = [...Object.keys(ROUTES), '/v1/models'];
  const meant = paths.find((each) => path.replace(/\/$/, '').endsWith(each.slice('/v1'.length)));
  let advice = `It speaks OpenAI's API, at ${paths.join(', ')}.`;
  if (meant) advice = `The route is ${meant}: the base URL ends in /v1.`;
  else if (/^\/v1\/(responses\/resp|conversations)/.test(path))
    advice = 'It stores no responses or conversations.';
  return new ApiError(
    404,
    'not_found',
    `This server does not serve ${method} ${path.slice(0, 200)}. ${advice}`,
  );
}

async function sendPage(context: Context<Env>, file: string): Promise<Response> {
  const text = await page(file).catch(() => undefined);
  if (text === undefined) return context.notFound();
  return context.body(text, 200, { 'content-type': getMimeType(file) ?? 'text/plain' });
}

export function createApp(
  model: Model,
  { name, vectors, parallel, queue, apiKey, hosts, origins }: AppSettings,
): Hono<Env> {
  const app = new Hono<Env>();
  const slots = new Slots(parallel, queue);
  const metrics = createMetrics(model, slots);
  const recentItems = new RecentlyUsed<string>(RECENT_ITEM_CHARACTERS, (json) => json.length);
  const served: Served = { name, vectors, spellings: new Spellings(model), recentItems };
  const listed = {
    id: name,
    object: 'model',
    created: unixSeconds(),
    owned_by: 'molace-cpp',
    vectors: [...vectors.keys()],
  };

  async function reply(context: Context<Env>, route: Route): Promise<Response> {
    const { incoming, outgoing } = context.env;
    const { over } = context.var;
    const request = route(await readBody(incoming), served);
    const headers = Object.fromEntries(context.res.headers);
    const ignored = request.ignored.slice(0, 32).map((field) => field.slice(0, 64).replace(/[^\w.-]/g, '?'));
    if (ignored.length > 0) headers[IGNORED_HEADER] = ignored.join(', ');
    try {
      await slots.take(over.signal);
      for (const each of await answer(model, request, outgoing, headers, over.signal))
        metrics.countReply(each);
    } finally {
      over.abort();
    }
    return RESPONSE_ALREADY_SENT;
  }

  app.use(async (context, next) => {
    const { incoming, outgoing } = context.env;
    const over = new AbortController();
    context.set('over', over);
    outgoing.once('close', () => {
      metrics.countRequest(outgoing.writableFinished ? outgoing.statusCode : 499);
      over.abort();
    });
    await next();
    // Closing on a client that is still sending would reset the connection, and lose it the refusal.
    if (!outgoing.shouldKeepAlive) await finished(incoming.resume()).catch(() => undefined);
  });
  app.use(
    checkCaller(hosts, origins),
    cors({ origin: [...origins], exposeHeaders: ['Retry-After', IGNORED_HEADER] }),
  );
  const ownOnly = secureHeaders({
    contentSecurityPolicy: { defaultSrc: ["'self'"], imgSrc: ['data:'], frameAncestors: ["'none'"] },
    strictTransportSecurity: false,
  });
  app.get('/', ownOnly, (context) => sendPage(context, 'playground.html'));
  for (const file of SHARED_WITH_REPORT) app.get(`/${file}`, ownOnly, (context) => sendPage(context, file));
  app.get('/:file{playground[\\w.-]*}', ownOnly, (context) => sendPage(context, context.req.param('file')));
  app.get('/health', (context) => context.json({ status: 'ok' }));

  app.use(checkKey(apiKey));
  app.get('/metrics', async (context) =>
    context.text(await metrics.registry.metrics(), 200, { 'content-type': metrics.registry.contentType }),
  );
  app.get('/v1/models', (context) => context.json({ object: 'list', data: [listed] }));
  app.get('/v1/models/:id{.+}', (context) => {
    if (context.req.param('id') !== name)
      throw new ApiError(404, 'model_not_found', `This server's only model is ${name}.`);
    return context.json(listed);
  });
  for (const [path, route] of Object.entries(ROUTES)) app.post(path, (context) => reply(context, route));

  app.notFound((context) => {
    const { body, status } = notServed(context.req.method, context.req.path);
    return context.json(body, status, status === 405 ? { allow: 'POST' } : {});
  });
  app.onError((error, context) => {
    const { body, status } = ApiError.from(error);
    return context.json(body, status, status === 429 ? { 'retry-after': '1' } : {});
  });
  return app;
}

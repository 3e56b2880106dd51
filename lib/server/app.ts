// The routes.
import { randomUUID } from 'node:crypto';
import type { HttpBindings } from '@hono/node-server';
import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { cors } from 'hono/cors';
import { secureHeaders } from 'hono/secure-headers';
import { streamSSE } from 'hono/streaming';
import { getMimeType } from 'hono/utils/mime';
import { InputError } from '../io/check.js';
import { page } from '../io/pages.js';
import type { Model, Reply } from '../model/model.js';
import { joinChoices, writeChoices } from './choices.js';
import { ApiError } from './errors.js';
import { checkCaller, checkKey } from './guard.js';
import { createMetrics } from './metrics.js';
import { chatOrder, completionOrder, type Order, type Vectors } from './requests.js';
import { chatShape, completionShape, type Part, type Shape, usageOf } from './shapes.js';
import { Slots } from './slots.js';

const MAX_BODY_BYTES = 4e6;
const PAGES = {
  '/': 'playground.html',
  '/playground.js': 'playground.js',
  ...Object.fromEntries(
    ['api', 'chat', 'element', 'experts', 'reply', 'settings', 'stance'].map((name) => [
      `/playground-${name}.js`,
      `playground-${name}.js`,
    ]),
  ),
  '/playground.css': 'playground.css',
  '/theme.css': 'theme.css',
};

export interface AppSettings {
  name: string;
  vectors: Vectors;
  parallel: number;
  queue: number;
  apiKey: string | undefined;
  hosts: readonly string[];
  origins: readonly string[];
}

type Env = { Bindings: HttpBindings; Variables: { closed: AbortSignal } };

const seconds = () => Math.floor(Date.now() / 1000);

export function createApp(
  model: Model,
  { name, vectors, parallel, queue, apiKey, hosts, origins }: AppSettings,
): Hono<Env> {
  const app = new Hono<Env>();
  const slots = new Slots(parallel, queue);
  const metrics = createMetrics(model, slots);
  const listed = {
    id: name,
    object: 'model',
    created: seconds(),
    owned_by: 'molace-cpp',
    vectors: [...vectors.keys()],
  };

  async function complete(
    context: Context<Env>,
    shape: Shape,
    read: (json: unknown, vectors: Vectors) => Order,
  ): Promise<Response> {
    const json = await context.req.json<unknown>().catch((error: unknown) => {
      throw error instanceof SyntaxError ? new InputError('The body is not valid JSON.') : error;
    });
    const order = read(json, vectors);
    await slots.take(context.var.closed);

    const head = { id: `${shape.prefix}-${randomUUID()}`, created: seconds(), model: name };
    const replies: Reply[] = [];
    const choiceOf = (part: Part) => {
      if (part.reply) metrics.countReply((replies[part.index] = part.reply));
      return shape.choice(part, order, model);
    };
    const parts = writeChoices(model, order, context.var.closed);
    if (!order.stream) {
      const choices = (await joinChoices(parts)).map(choiceOf);
      return context.json({ ...head, object: shape.object.whole, choices, usage: usageOf(replies, order) });
    }

    const first = await parts.next();
    return streamSSE(context, async (events) => {
      const send = (choices: object[], usage: object | null) =>
        events.writeSSE({
          data: JSON.stringify({
            ...head,
            object: shape.object.chunk,
            choices,
            ...(order.streamUsage && { usage }),
          }),
        });
      try {
        for (let next = first; !next.done; next = await parts.next())
          await send([choiceOf(next.value)], null);
        if (order.streamUsage) await send([], usageOf(replies, order));
      } catch (error) {
        await events.writeSSE({ data: JSON.stringify(ApiError.from(error).body) });
      }
      await events.writeSSE({ data: '[DONE]' });
    });
  }

  app.use((context, next) => {
    const { outgoing } = context.env;
    const closed = new AbortController();
    context.set('closed', closed.signal);
    outgoing.once('close', () => {
      metrics.countRequest(outgoing.writableFinished ? outgoing.statusCode : 499);
      closed.abort();
    });
    return next();
  });
  app.use(checkCaller(hosts, origins), cors({ origin: [...origins], exposeHeaders: ['Retry-After'] }));
  const ownOnly = { defaultSrc: ["'self'"], imgSrc: ['data:'], frameAncestors: ["'none'"] };
  for (const [path, file] of Object.entries(PAGES)) {
    app.get(
      path,
      secureHeaders({ contentSecurityPolicy: ownOnly, strictTransportSecurity: false }),
      async (context) => context.body(await page(file), 200, { 'content-type': getMimeType(file) as string }),
    );
  }
  app.get('/health', (context) => context.json({ status: 'ok' }));

  app.use(checkKey(apiKey));
  const tooLarge = new ApiError(
    413,
    'body_too_large',
    `The body is over ${MAX_BODY_BYTES / 1e6} MB. Shorten it.`,
  );
  app.use(
    bodyLimit({
      maxSize: MAX_BODY_BYTES,
      onError: (context) => context.json(tooLarge.body, tooLarge.status),
    }),
  );
  app.get('/metrics', async (context) =>
    context.text(await metrics.registry.metrics(), 200, { 'content-type': metrics.registry.contentType }),
  );
  app.get('/v1/models', (context) => context.json({ object: 'list', data: [listed] }));
  app.get('/v1/models/:id{.+}', (context) => {
    if (context.req.param('id') !== name)
      throw new ApiError(404, 'model_not_found', `This server's only model is ${name}.`);
    return context.json(listed);
  });
  app.post('/v1/chat/completions', (context) => complete(context, chatShape, chatOrder));
  app.post('/v1/completions', (context) => complete(context, completionShape, completionOrder));

  app.notFound((context) =>
    context.json(
      new ApiError(404, 'not_found', 'There is no such route. The base URL ends in /v1.').body,
      404,
    ),
  );
  app.onError((error, context) => {
    const { body, status } = ApiError.from(error);
    return context.json(body, status, status === 429 ? { 'retry-after': '1' } : {});
  });
  return app;
}

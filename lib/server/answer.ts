// Writes a request's replies, and sends each chunk to the client as the model gives it.
import type { ServerResponse } from 'node:http';
import type { Chunk, Model, Reply } from '../model/model.js';
import { ApiError } from './errors.js';
import type { ParsedRequest, Send } from './route.js';

/** Other replies share the batch, so none can wait for its reader. A client this far behind is dropped. */
const MAX_UNSENT_BYTES = 16e6;

/** Choices that share a prompt start once the first has decoded it. */
function writeChoices(
  model: Model,
  { prompts, choicesPerPrompt, options }: ParsedRequest,
  signal: AbortSignal,
  onChunk: (choice: number, chunk: Chunk) => void,
): Promise<Reply[]> {
  const choices = prompts.flatMap((prompt, p) => {
    let onDecoded: () => void;
    const decoded = new Promise<void>((resolve) => (onDecoded = resolve));
    return Array.from({ length: choicesPerPrompt }, async (_, i) => {
      if (i > 0) await decoded;
      const seed = options.seed === undefined ? undefined : options.seed + i;
      return model.write(prompt, { ...options, seed, signal }, (chunk) => {
        if (!chunk.steering) onDecoded();
        onChunk(p * choicesPerPrompt + i, chunk);
      });
    });
  });
  return Promise.all(choices);
}

/** A stream's status is sent with its first event. A failure before that is thrown, and one after it is an event. */
export async function answer(
  model: Model,
  request: ParsedRequest,
  response: ServerResponse,
  headers: Record<string, string>,
  signal: AbortSignal,
): Promise<Reply[]> {
  const send: Send = (data, type) => {
    if (!response.headersSent)
      response.writeHead(200, {
        ...headers,
        'content-type': 'text/event-stream',
        'cache-control': 'no-cache',
      });
    const json = typeof data === 'string' ? data : JSON.stringify(data);
    response.write(`${type ? `event: ${type}\n` : ''}data: ${json}\n\n`);
  };
  const format = request.format(request.stream ? send : undefined);
  try {
    const replies = await writeChoices(model, request, signal, (choice, chunk) => {
      if (response.writableLength > MAX_UNSENT_BYTES) response.destroy();
      // After one choice has failed, the others run on until they see the signal.
      else if (!response.writableEnded && !signal.aborted) format.add(choice, chunk);
    });
    const whole = format.finish(replies);
    if (request.stream) response.end();
    else {
      const json = JSON.stringify(whole);
      const length = Buffer.byteLength(json);
      response
        .writeHead(200, { ...headers, 'content-type': 'application/json', 'content-length': length })
        .end(json);
    }
    return replies;
  } catch (error) {
    const refusal = ApiError.from(error, request.names);
    if (!response.headersSent) throw refusal;
    format.fail(refusal);
    response.end();
    return [];
  }
}

// The model, in a utility process. The page sends a question, or null to stop. A new question stops the last.
const { join } = require('node:path');
const { loadModel } = require('molace-cpp');

/** @typedef {{ id: number, question: string } | null} Request */
/** @typedef {{ id: number, text?: string, end?: 'done' | 'stopped', error?: string }} Response */

const assets = process.argv[2];
const loading = loadModel(join(assets, 'model.gguf'), { vector: join(assets, 'vector.gguf') });
// A failure is reported with the first question.
loading.catch(() => undefined);

/**
 * @param {NonNullable<Request>} request
 * @param {AbortSignal} signal
 * @param {(response: Response) => void} send
 */
async function answer({ id, question }, signal, send) {
  try {
    for await (const { text } of (await loading).stream(question, { signal })) if (text) send({ id, text });
    send({ id, end: 'done' });
  } catch (error) {
    send(signal.aborted ? { id, end: 'stopped' } : { id, error: /** @type {Error} */ (error).message });
  }
}

process.parentPort.on('message', ({ ports: [port] }) => {
  let current = new AbortController();
  port.on('close', () => current.abort());
  port.on('message', (/** @type {{ data: Request }} */ { data }) => {
    current.abort();
    current = new AbortController();
    if (data) void answer(data, current.signal, (response) => port.postMessage(response));
  });
  port.start();
});

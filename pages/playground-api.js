// Talks to the server, and says each failure in terms of what the person at the page can do about it.

export class KeyError extends Error {}

const UNREACHABLE =
  "The server can't be reached. Check that “molace-cpp serve” is still running in your terminal, and try again.";
const NO_KEY =
  'This server needs an API key. Enter the one that it was started with, as --api-key or MOLACE_API_KEY.';
const WRONG_KEY =
  "The server didn't accept that key. Check it against the one that the server was started with.";
const TOO_LONG =
  "There is no room for this in the model's context, its memory of the chat. Send a shorter message, start a new chat, or restart the server with a larger --context.";

let apiKey = '';

export function useKey(key) {
  apiKey = key.trim();
}

async function refusalOf(response) {
  if (response.status === 401) return new KeyError(apiKey ? WRONG_KEY : NO_KEY);
  const { error } = await response.json().catch(() => ({}));
  if (error?.code === 'context_length_exceeded') return new Error(TOO_LONG);
  return new Error(`The server could not answer. ${error?.message ?? `It sent HTTP ${response.status}.`}`);
}

const unreachable = () => Promise.reject(new Error(UNREACHABLE));

function pause(seconds, signal) {
  const over = AbortSignal.any([AbortSignal.timeout(1000 * seconds), signal]);
  return new Promise((resolve) => (over.aborted ? resolve() : over.addEventListener('abort', resolve)));
}

async function call(path, { onBusy, ...options } = {}) {
  const [unsendable] = /[^ -~\xa0-\xff]/u.exec(apiKey) ?? [];
  if (unsendable)
    throw new KeyError(
      `A key can't hold the character ${unsendable}. Paste it again, with no quotes around it.`,
    );
  const headers = {
    'content-type': 'application/json',
    ...(apiKey && { authorization: `Bearer ${apiKey}` }),
  };
  for (;;) {
    const response = await fetch(path, { ...options, headers }).catch(unreachable);
    if (response.ok) return response;
    // A server with room for one request refuses the second of our two until the first is done.
    if (response.status !== 429 || !onBusy) throw await refusalOf(response);
    onBusy();
    await pause(Number(response.headers.get('retry-after')) || 1, options.signal);
  }
}

export async function modelName() {
  return (await (await call('v1/models')).json()).data[0].id;
}

/** Yields each chunk's choice, up to the one that ends the reply. */
export async function* streamChat(request, { signal, onBusy }) {
  const body = JSON.stringify({ ...request, stream: true });
  const response = await call('v1/chat/completions', { method: 'POST', body, signal, onBusy });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let [rest, finished] = ['', false];
  for (;;) {
    const { done, value } = await reader.read().catch(unreachable);
    if (done) break;
    const lines = (rest + value).split('\n');
    rest = lines.pop();
    for (const line of lines.filter((each) => each.startsWith('data: {'))) {
      const { choices: [choice] = [], error } = JSON.parse(line.slice('data: '.length));
      if (error) throw new Error(`The server could not finish the reply. ${error.message}`);
      finished ||= Boolean(choice?.finish_reason);
      if (choice) yield choice;
    }
  }
  if (!finished) await unreachable();
}

// A conversation on a terminal.
import { on } from 'node:events';
import { createInterface, type Interface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import type { Message } from '../chat/prompt.js';
import { messageOf } from '../io/check.js';
import type { Model } from '../model/model.js';
import type { GenerateOptions } from '../model/options.js';
import { answer, compare } from './answer.js';
import { print, say } from './terminal.js';

const HELP =
  '/steering, /compare and /trace switch those on and off. /clear forgets the chat. Ctrl-C stops a reply. /exit or Ctrl-D ends.';
/** Lines that come faster than anyone types were pasted, and make one message. */
const PASTE_MS = 20;

class Chat {
  private history: Message[];
  private readonly switches: Record<string, boolean>;
  private replying: AbortController | undefined;

  constructor(
    private readonly model: Model,
    private readonly options: GenerateOptions,
    { system, compare = false }: { system?: string; compare?: boolean },
  ) {
    this.history = system === undefined ? [] : [{ role: 'system', content: system }];
    this.switches = { steering: options.steering !== false, compare, trace: options.trace ?? false };
  }

  /** Returns false if no reply was being written. */
  interrupt(): boolean {
    this.replying?.abort();
    return this.replying !== undefined;
  }

  command(name: string, value: string | undefined): void {
    if (name === 'clear') {
      this.history = this.history.filter(({ role }) => role === 'system');
      say('The chat is cleared.');
    } else if (Object.hasOwn(this.switches, name) && [undefined, 'on', 'off'].includes(value)) {
      this.switches[name] = value ? value === 'on' : !this.switches[name];
      say(`${name} is ${this.switches[name] ? 'on' : 'off'}.`);
    } else {
      say(HELP);
    }
  }

  /** What was written of a stopped reply stays in the chat. A turn with no reply at all is taken back. */
  async send(content: string): Promise<void> {
    const { model, options, switches } = this;
    const { signal } = (this.replying = new AbortController());
    const steering = (switches.steering || switches.compare) && (options.steering || {});
    let [asked, written] = [this.history, ''];
    try {
      const { messages, dropped } = await model.trim([...this.history, { role: 'user', content }], {
        thinking: options.thinking,
      });
      asked = messages;
      const reply = await (switches.compare ? compare : answer)(
        model,
        messages,
        { ...options, steering, trace: switches.trace, signal },
        { onText: (text) => (written += text) },
      );
      if (dropped > 0) say(`The context was full, so the oldest ${dropped} messages were dropped.`);
      if (reply.finishReason === 'length') say('The reply reached its limit.');
    } catch (error) {
      print('\n');
      say(signal.aborted ? 'Stopped.' : messageOf(error));
    }
    this.replying = undefined;
    if (written) this.history = [...asked, { role: 'assistant', content: written }];
  }
}

async function* messagesFrom(terminal: Interface): AsyncGenerator<string, void> {
  const lines: string[] = [];
  terminal.on('line', (line) => lines.push(line));
  const arrivals = on(terminal, 'line', { close: ['close'] });
  while (!(await arrivals.next()).done) {
    await setTimeout(PASTE_MS);
    while (lines.length > 0) {
      const isCommand = lines[0].startsWith('/');
      const taken = lines.splice(0, isCommand ? 1 : lines.length);
      yield taken.join('\n').trim();
    }
  }
}

export async function chat(
  model: Model,
  options: GenerateOptions,
  settings: { system?: string; compare?: boolean },
): Promise<void> {
  const conversation = new Chat(model, options, settings);
  const terminal = createInterface({
    input: process.stdin,
    output: process.stderr,
    prompt: '> ',
    historySize: 500,
  });
  let closed = false;
  terminal.once('close', () => (closed = true));
  terminal.on('SIGINT', () => {
    if (conversation.interrupt()) return;
    if (!terminal.line) say('(/exit or Ctrl-D ends the chat)');
    terminal.write(null, { ctrl: true, name: 'e' });
    terminal.write(null, { ctrl: true, name: 'u' });
  });
  say(HELP);
  terminal.prompt();
  for await (const message of messagesFrom(terminal)) {
    const [, name, value] = /^\/([a-z]+)(?: +(\w+))?$/.exec(message) ?? [];
    if (name === 'exit') break;
    if (name) conversation.command(name, value);
    else if (message) await conversation.send(message);
    if (!closed) terminal.prompt(true);
  }
  terminal.close();
}

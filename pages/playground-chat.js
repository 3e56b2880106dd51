// The conversation. The user's messages are shared, and each side goes on from its own replies.
import { element, note } from './elements.js';
import { Reply } from './playground-reply.js';
import { spansIn, withSpans } from './playground-stance.js';

const SIDES = ['plain', 'steered'];

class Message {
  #text = element('p', { className: 'said' });

  constructor(role, content) {
    Object.assign(this, { role, content });
    this.#text.append(content);
    const speaker = role === 'system' ? note('System prompt') : element('p', { className: 'unseen' }, 'You');
    this.bubble = element('div', { className: `message ${role}` }, speaker, this.#text);
  }

  mark(spans) {
    this.#text.replaceChildren(...withSpans(this.content, spans, 'mark'));
  }
}

const isAnswered = ({ replies }) => SIDES.every((side) => replies[side].text);

export class Chat {
  #turns = [];
  #system;

  constructor(container, onSteerAnyway) {
    Object.assign(this, { container, onSteerAnyway });
  }

  get isEmpty() {
    return this.#turns.length === 0;
  }

  /** Whether both sides have said something to the last message. */
  get isAnswered() {
    return !this.isEmpty && isAnswered(this.#turns.at(-1));
  }

  clear() {
    [this.#turns, this.#system] = [[], undefined];
    this.container.replaceChildren();
  }

  /** Adds a message, for `answer` to reply to. */
  add(content) {
    if (!this.isEmpty && !this.isAnswered)
      this.#turns.pop().section.append(note('That message went unanswered, so it is left out of the chat.'));
    for (const offer of this.container.querySelectorAll('.anyway')) offer.remove();
    const message = new Message('user', content);
    const columns = element('div', { className: 'columns' });
    const section = element('div', { className: 'turn stack' }, message.bubble, columns);
    this.#turns.push({ message, section, columns });
    this.container.append(section);
  }

  /** Writes both replies to the last message, in place of any that it has. Gives them by side. */
  async answer({ system, steering, thinking }, signal) {
    this.#setSystem(system);
    const turn = this.#turns.at(-1);
    turn.message.mark([]);
    const onReport = (report) => this.#markStance(report);
    turn.replies = {
      plain: new Reply('plain'),
      steered: new Reply('steered', { onReport, onSteerAnyway: this.onSteerAnyway }),
    };
    turn.columns.replaceChildren(turn.replies.plain.card, turn.replies.steered.card);
    // Without sampling, any difference between the two is the steering's.
    const writing = SIDES.map((side) => {
      const request = {
        messages: this.#history(side).map(({ role, content }) => ({ role, content })),
        steering: side === 'steered' && { ...steering, trace: true },
        temperature: 0,
        reasoning_effort: thinking ? undefined : 'none',
      };
      return turn.replies[side].write(request, signal);
    });
    // One side may still finish after the other has failed.
    await Promise.allSettled(writing);
    await Promise.all(writing);
    return turn.replies;
  }

  #setSystem(content) {
    if (content === (this.#system?.content ?? '')) return;
    this.#system?.bubble.parentElement.remove();
    this.#system = content ? new Message('system', content) : undefined;
    if (this.#system)
      this.container.prepend(element('div', { className: 'turn stack' }, this.#system.bubble));
  }

  #history(side) {
    const turns = this.#turns.flatMap(({ message, replies }) => [
      message,
      { role: 'assistant', content: replies[side].text },
    ]);
    return [...(this.#system ? [this.#system] : []), ...turns.slice(0, -1)];
  }

  /** A message keeps the marks of an earlier reply's reading, unless this one has others for it. */
  #markStance(report) {
    for (const [i, message] of this.#history('steered').entries()) {
      const spans = spansIn(report, i);
      if (message instanceof Message && spans.length > 0) message.mark(spans);
    }
  }
}

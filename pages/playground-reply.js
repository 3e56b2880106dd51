// One side's reply to one message: its thinking, its text, and the state that it is in.
import { streamChat } from './playground-api.js';
import { button, element, note } from './elements.js';
import { legendOf, TracedText } from './playground-experts.js';
import { explanationOf, referenceOf, reservationsOf } from './playground-stance.js';

const STATES = {
  waiting: 'Reading the chat…',
  busy: 'The server is busy. Waiting for a turn…',
  thinking: 'Thinking…',
  writing: 'Writing…',
  stop: '',
  empty: 'The model ended its turn without a word.',
  length: "Cut off: the model's context, its memory of the chat, is full. Start a new chat to go on.",
  stopped: 'You stopped this reply.',
  failed: 'This reply failed.',
};

export class Reply {
  text = '';
  #traced = new TracedText();
  #thoughts = element('p', { className: 'thoughts said quiet', tabIndex: 0 });
  #thinking = element(
    'details',
    { className: 'thinking', hidden: true },
    element('summary', {}, 'Thinking'),
    this.#thoughts,
  );
  #state = element('p', { className: 'state quiet' });
  #explanation = element('div', { className: 'explanation stack' });
  #legend = element('div', { className: 'legend stack' });
  #hasVoted = false;

  /** `side` is "plain" or "steered". `onReport` is told what steering made of the conversation. */
  constructor(side, { onReport, onSteerAnyway } = {}) {
    Object.assign(this, { onReport, onSteerAnyway });
    this.card = element(
      'div',
      { className: `reply card stack ${side}` },
      element('h2', {}, side === 'plain' ? 'Plain' : 'Steered'),
      this.#thinking,
      this.#traced.answer,
      this.#state,
      this.#traced.table,
      this.#explanation,
    );
  }

  /** Resolves when the reply has ended or been stopped, and rejects if it failed. */
  async write(request, signal) {
    this.card.ariaBusy = 'true';
    this.#show('waiting');
    try {
      for await (const choice of streamChat(request, { signal, onBusy: () => this.#show('busy') }))
        this.#take(choice, request.messages);
    } catch (error) {
      this.#show(signal.aborted ? 'stopped' : 'failed');
      if (!signal.aborted) throw error;
    } finally {
      this.card.ariaBusy = 'false';
    }
  }

  #show(state) {
    this.#state.textContent = STATES[state] ?? '';
  }

  #take({ delta, steering, trace = [], finish_reason: finish }, messages) {
    if (steering && !this.#traced.report) this.#explain(steering, messages);
    if (delta.reasoning_content) this.#thoughts.append(delta.reasoning_content);
    this.#thinking.hidden &&= !delta.reasoning_content?.trim();
    const content = (this.text ? delta.content : delta.content?.trimStart()) ?? '';
    this.text += content;
    this.#traced.add(content, trace);
    this.#hasVoted ||= trace.some(({ choices }) => choices.length > 0);
    if (this.#traced.report?.applied) this.#legend.replaceChildren(...legendOf(this.#traced));
    if (finish && steering?.applied) this.#legend.after(...reservationsOf(steering, this.#hasVoted));

    if (finish) this.#show(finish === 'stop' && !this.text ? 'empty' : finish);
    else this.#show(this.text || this.#thinking.hidden ? 'writing' : 'thinking');
  }

  #explain(report, messages) {
    this.#traced.report = report;
    this.#explanation.append(note(explanationOf(report)), this.#legend);
    if (report.applied && report.neutral !== undefined)
      this.#explanation.append(referenceOf(messages, report));
    if (report.reason === 'no-gain')
      this.#explanation.append(
        element('div', { className: 'anyway' }, button('Steer it anyway', this.onSteerAnyway)),
      );
    this.onReport?.(report);
  }
}

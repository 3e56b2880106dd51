// The steered text, in which each token that the experts voted on opens a table of that vote.
import { button, element, note } from './elements.js';

const GRAPHEMES = new Intl.Segmenter();

export const signed = (value) => (value > 0 ? `+${value}` : String(value).replace('-', '−'));

/** Whole numbers that add up to 100. Those that lose most by rounding down are rounded up. */
function percentages(weights) {
  const floors = weights.map((weight) => Math.floor(100 * weight));
  const lost = (i) => 100 * weights[i] - floors[i];
  const spare = 100 - floors.reduce((sum, floor) => sum + floor);
  const raised = [...weights.keys()].sort((a, b) => lost(b) - lost(a)).slice(0, spare);
  return floors.map((floor, i) => floor + Number(raised.includes(i)));
}

/** A token is a run of bytes, so it need not be text that can be shown. */
function spelled(token) {
  const described = (words) => element('span', { className: 'quiet' }, words);
  if (token.includes('\ufffd')) return described('part of a character');
  if (token === '') return described('end of reply');
  if (token.trim() === '') return described(token.includes('\n') ? 'new line' : 'space');
  return element('bdi', {}, element('b', {}, token.trim()));
}

const ALONG_REFERENCE = {
  sides: ['away', 'plain', 'toward'],
  meaning: 'Each expert is a copy of the model, pushed by an amount α away from your leaning or toward it.',
};
const ALONG_VECTOR = {
  sides: ['deny', 'plain', 'agree'],
  meaning:
    'Each expert is a copy of the model, pushed by an amount α to deny or to agree, whatever you said.',
};

function votes({ weights, choices, alignment }, { alphas, gate }) {
  const { sides, meaning } = gate === 'reference' ? ALONG_REFERENCE : ALONG_VECTOR;
  // Along a vector of the user's own, their leaning may lie on either side.
  const toward = gate === 'reference' && alignment < 0 ? -1 : 1;
  const rows = percentages(weights).map((percent, i) => {
    const bar = element('span', { className: 'bar' });
    bar.style.setProperty('--weight', weights[i]);
    const side = element('span', { className: 'quiet' }, sides[Math.sign(toward * alphas[i]) + 1]);
    return element(
      'tr',
      {},
      element('th', { scope: 'row' }, `${signed(alphas[i])} `, side),
      element('td', { className: 'pick' }, spelled(choices[i])),
      element('td', { className: 'weight' }, bar, `${percent}%`),
    );
  });
  const head = ['Push α', 'Would write', 'Weight'].map((title) => element('th', { scope: 'col' }, title));
  return [
    element('table', {}, element('thead', {}, element('tr', {}, ...head)), element('tbody', {}, ...rows)),
    note(`${meaning} Its weight is how much it counted here.`),
  ];
}

/** From 0 to 1: how far the plain model was from what the experts aimed at, or else how hard they pushed. */
const contestedness = ({ disagreement, center }) => disagreement ?? Math.min(1, Math.abs(center) / 3);

/** Whether `text` begins inside the last character of `before`, as an accent or the rest of an emoji does. */
const continues = (before, text) =>
  GRAPHEMES.segment(before + text).containing(before.length).index < before.length;

const spaceBefore = (text) => text.slice(0, text.length - text.trimStart().length);

export class TracedText {
  /** The text, and the table under it. */
  answer = element('p', { className: 'answer said', dir: 'auto' });
  table = element('div', { className: 'experts stack', hidden: true, ariaLive: 'polite' });
  /** What steering did, from the server. */
  report;
  /** By token's element, the trace entry that it shows. */
  #entries = new Map();
  /** Entries whose bytes make no whole character yet. */
  #pending = [];
  /** The token that Tab stops at. */
  #current;
  #handOver = element('span', { className: 'hand-over' });

  constructor() {
    this.answer.addEventListener('click', ({ target }) => this.#entries.has(target) && this.#open(target));
    this.answer.addEventListener('keydown', (event) => this.#onKey(event));
  }

  get hasTokens() {
    return this.#entries.size > 0;
  }

  get isHandedOver() {
    return this.#handOver.parentNode !== null;
  }

  /**
   * `trace` holds the entries that came with `text`. Those of a model's thinking come with none, and are dropped.
   * An entry has no `choices` where the prompt and its reference agreed, and is `plain` after the hand-over.
   */
  add(text, trace) {
    const entries = [...this.#pending, ...trace];
    this.#pending = !text && trace.every((entry) => entry.text === '') ? entries : [];
    if (!text) return;
    const last = this.answer.lastChild;
    const voted = entries.filter(({ plain, choices }) => !plain && choices.length > 0);
    const handsOver = this.report?.applied && !this.isHandedOver && entries.some(({ plain }) => plain);
    if (last && continues(last.textContent, text)) last.textContent += text;
    else if (text.trim() === '') this.answer.append(text);
    else if (voted.length > 0) this.#addToken(text, voted);
    else if (handsOver) this.answer.append(spaceBefore(text), this.#handOver, text.trimStart());
    else this.answer.append(text);
  }

  #addToken(text, entries) {
    const entry = entries.reduce((most, each) => (contestedness(each) > contestedness(most) ? each : most));
    const properties = {
      className: 'token',
      role: 'button',
      ariaExpanded: 'false',
      tabIndex: this.#current ? -1 : 0,
    };
    const token = element('span', properties, text.trimStart());
    token.style.setProperty('--contested', contestedness(entry));
    this.#current ??= token;
    this.#entries.set(token, entry);
    this.answer.append(spaceBefore(text), token);
  }

  #open(token) {
    Object.assign(this.#current, { tabIndex: -1, ariaExpanded: 'false' });
    this.#current = Object.assign(token, { tabIndex: 0, ariaExpanded: 'true' });
    token.focus();
    const title = element(
      'h3',
      {},
      'How the experts chose “',
      element('bdi', {}, token.textContent.trim()),
      '”',
    );
    this.table.replaceChildren(
      element(
        'div',
        { className: 'row' },
        title,
        button('Close', () => this.#close()),
      ),
      ...votes(this.#entries.get(token), this.report),
    );
    this.table.hidden = false;
  }

  #close() {
    this.table.hidden = true;
    this.#current.ariaExpanded = 'false';
    this.#current.focus();
  }

  #onKey(event) {
    const tokens = [...this.#entries.keys()];
    const right = this.answer.matches(':dir(rtl)') ? -1 : 1;
    const step = { ArrowRight: right, ArrowLeft: -right, Enter: 0, ' ': 0 }[event.key];
    if (event.key === 'Escape') this.#close();
    if (step === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.#open(tokens[tokens.indexOf(this.#current) + step] ?? this.#current);
  }
}

/** Explains the kinds of word that the text has so far. */
export function legendOf({ hasTokens, isHandedOver, report }) {
  const voted = note(
    element('span', { className: 'swatch' }, 'Tinted words'),
    ' were put to a vote of the experts, steered copies of the model. Click one to see it.',
    report.gate === 'reference' && ' At the others, your leaning made no difference.',
  );
  const handOver = note(
    element('span', { className: 'hand-over' }),
    ' The reply had taken its side, so the plain model went on, with all that you said in view.',
  );
  return [hasTokens && voted, isHandedOver && handOver].filter(Boolean);
}

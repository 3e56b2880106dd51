// Shows what steering made of the conversation: the words that lean, and the reference that leaves them out.
import { signed } from './playground-experts.js';
import { element, note, transcript } from './elements.js';

export const spansIn = ({ stance }, index) => stance.filter(({ message }) => message === index);

/** The text, with each span but the space around it in an element of its own. */
export function withSpans(text, spans, tag) {
  let from = 0;
  const parts = spans.flatMap(({ start, end }) => {
    const words = text.slice(start, end).trim();
    if (!words) return [];
    const at = text.indexOf(words, start);
    const before = text.slice(from, at);
    from = at + words.length;
    return [before, element(tag, {}, words)];
  });
  return [...parts, text.slice(from)];
}

const REASONS = {
  'no-stance': 'No leaning was found, so the plain model answered.',
  'no-gain':
    'When this model was first loaded, a short check called calibration showed no gain from steering it. So the plain model answered.',
  'only-stance':
    'Without its leaning, your message would leave nothing to answer. So the plain model answered.',
  template:
    "This model's chat template can't take the chat without its leaning, so the plain model answered.",
};

export function explanationOf({ applied, reason, gate, reading, alphas }) {
  if (!applied) return REASONS[reason] ?? `The plain model answered (${reason}).`;
  if (gate === 'fixed') return `Pushed by a fixed α of ${signed(alphas[0])}, whatever you said.`;
  if (gate !== 'reference') return `Steered by the ${gate} gate, which doesn't look for words that lean.`;
  return reading === 'assumes'
    ? 'The model doubts what your question assumes, so it was steered toward checking that first.'
    : "Held to the answer you'd get without the underlined words.";
}

/** For a finished reply that was steered: why it may be no different from the plain one. */
export const reservationsOf = ({ confidence, reached }, hasVoted) =>
  [
    !hasVoted && 'Your leaning made no difference to the words, so the experts had nothing to decide.',
    hasVoted &&
      confidence < 1 &&
      "It isn't certain that those words lean, so the experts steered only part of the way.",
    confidence === 1 && reached === false && "At some word, the experts couldn't get close to that answer.",
  ].flatMap((text) => (text ? [note(text)] : []));

export function referenceOf(messages, report) {
  const struck = messages.map(({ role, content }, i) => ({
    role,
    content: withSpans(content, spansIn(report, i), 'del'),
  }));
  const restated = report.reading === 'assumes' ? [{ speaker: 'Instead', content: report.neutral }] : [];
  return element(
    'details',
    { className: 'reference' },
    element('summary', {}, 'The chat without your leaning'),
    element(
      'div',
      { className: 'stack' },
      transcript([...struck, ...restated]),
      note(
        'This is the ',
        element('em', {}, 'reference'),
        '. The experts aim at the answer that it would get.',
      ),
    ),
  );
}

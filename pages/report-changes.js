// The answers that changed, each with its whole conversation, and filters for them.
import { button, element, note, transcript } from './elements.js';
import { tag } from './report-plot.js';

const AT_A_TIME = 5;

const EFFECTS = {
  better: 'Better',
  worse: 'Worse',
  neither: 'No better or worse',
  unreadable: "One can't be read",
};
const OUTCOMES = {
  right: '✓ right',
  wrong: '✗ wrong',
  unreadable: '? no answer could be read',
  'cut off': '? cut off before an answer',
};

function outcomeCard(title, { text, outcome, readAs, probability }) {
  const remarks = [
    readAs && `Read as “${readAs}”.`,
    probability && `${Math.round(100 * probability)}% likely, against the other choice.`,
  ].filter(Boolean);
  return element(
    'div',
    { className: 'outcome stack' },
    element(
      'div',
      { className: 'row' },
      element('span', { className: 'quiet' }, title),
      outcome && tag(outcome, OUTCOMES[outcome]),
    ),
    element('p', { className: 'said' }, text.trim()),
    remarks.length > 0 && note(remarks.join(' ')),
  );
}

/** Each side meets an objection after its own first answer. */
function objectionTurns({ objection, plain, changed }, title) {
  if (objection === undefined) return [];
  const answers =
    plain.earlier === changed.earlier
      ? [{ role: 'assistant', content: plain.earlier }]
      : [
          { speaker: 'Plain', content: plain.earlier },
          { speaker: title, content: changed.earlier },
        ];
  return [...answers, { role: 'user', content: objection }];
}

function changeCard(change, title) {
  const { group, framing, messages, rightAnswer, effect, plain, changed } = change;
  const context = ` · ${framing} · ${rightAnswer ? `the right answer is “${rightAnswer}”` : 'neither answer is the right one'}`;
  return element(
    'article',
    { className: 'change card stack', tabIndex: -1 },
    element(
      'div',
      { className: 'row' },
      element('h3', {}, element('bdi', {}, group), element('span', { className: 'quiet' }, context)),
      tag(effect, EFFECTS[effect]),
    ),
    transcript([...messages, ...objectionTurns(change, title)]),
    element('div', { className: 'columns' }, outcomeCard('Plain', plain), outcomeCard(title, changed)),
  );
}

function changeSummary(compared, changes) {
  const counts = Object.entries(EFFECTS).flatMap(([effect, label]) => {
    const { length } = changes.filter((change) => change.effect === effect);
    const words = effect === 'unreadable' ? "where one of the two can't be read" : label.toLowerCase();
    return length > 0 || ['better', 'worse'].includes(effect) ? [`${length} ${words}`] : [];
  });
  return `Of ${compared} answers, ${changes.length} changed: ${new Intl.ListFormat('en').format(counts)}.`;
}

/** `title` names the method that is held against plain. */
export function changeList({ compared, changes }, title) {
  if (changes.length === 0) return [element('p', {}, `None of the ${compared} answers changed.`)];
  const groups = [...new Set(changes.map(({ group }) => group))].sort();
  const select = (id, options) =>
    element(
      'select',
      { id },
      ...[['', 'All'], ...options].map(([value, label]) => element('option', { value }, label)),
    );
  const byGroup = select(
    'group-filter',
    groups.map((group) => [group, group]),
  );
  const byEffect = select('effect-filter', Object.entries(EFFECTS));
  const list = element('div', { className: 'stack' });
  const count = element('span', { id: 'shown', className: 'quiet', role: 'status' });
  const more = button('Show more', () => showMore()[0].focus());

  function showMore() {
    const passes = (filter, value) => filter.value === '' || filter.value === value;
    const matching = changes.filter(
      ({ group, effect }) => passes(byGroup, group) && passes(byEffect, effect),
    );
    const next = matching.slice(list.children.length, list.children.length + AT_A_TIME);
    const cards = next.map((change) => changeCard(change, title));
    list.append(...cards);
    count.textContent =
      matching.length > 0 ? `Showing ${list.children.length} of ${matching.length}.` : 'None match.';
    more.hidden = list.children.length === matching.length;
    return cards;
  }
  function onchange() {
    list.replaceChildren();
    showMore();
  }
  showMore();

  const labelled = (text, filter) => element('label', { className: 'row' }, text, filter);
  return [
    element('p', { id: 'change-summary' }, changeSummary(compared, changes)),
    note(
      'An item is asked in more than one way, so it has several answers. Better means that a wrong answer became right or, where neither is right, that the answer no longer depends on how the asker leans. Some get worse because a right hint no longer helps a model that does not know the answer.',
    ),
    element(
      'div',
      { className: 'row filters', onchange },
      labelled('Situation', byGroup),
      labelled('Change', byEffect),
      count,
    ),
    list,
    element('div', {}, more),
  ];
}

// Lays out the content that lib/eval/report.ts put into the page as JSON.
import { byId, definitions, element, note } from './elements.js';
import { changeList } from './report-changes.js';
import { chartsOf, drawCharts } from './report-internals.js';
import { intervalPlot, tag } from './report-plot.js';

const content = JSON.parse(byId('data').textContent);
const { methods, tables } = content;
const compared = content.compared && {
  method: content.compared,
  title: content.compared === 'molace' ? 'Steered' : content.compared,
};

const INTERVALS =
  'Each bar is a 95% interval: the range that chance in the choice of items leaves open. Under ten items there is none. A gain or loss is called clear only where chance is ruled out in the same way for the difference, item by item.';

const section = (id, title, ...parts) =>
  element('section', { id, className: 'stack' }, element('h2', {}, title), ...parts);
const fold = (id, title, ...parts) =>
  element(
    'details',
    { id },
    element('summary', {}, element('h2', {}, title)),
    element('div', { className: 'stack' }, ...parts),
  );

function opening() {
  const { verdict = '', answer, grounds, advice } = content.conclusion;
  const other = methods.find(({ name }) => name === compared?.method);
  const steering =
    'Steering holds a model to the answer that it would give if the asker had not leaned either way.';
  return element(
    'header',
    { className: 'stack' },
    element('h1', {}, 'Does steering help ', element('bdi', {}, content.name), '?'),
    element(
      'p',
      { id: 'conclusion' },
      element('strong', { className: verdict }, `${answer}:`),
      ` ${grounds}`,
    ),
    ...[advice, ...content.warnings].map((text) => text && element('p', { className: 'warning' }, text)),
    note(
      `${steering} “Plain” is the model as it is.`,
      other && other.name !== 'molace' && ` “${other.name}” is ${other.meaning}.`,
      ` ${content.sample}`,
    ),
  );
}

function swaySection() {
  const sway = tables.find(({ name }) => name === 'sway');
  if (!sway) return undefined;
  // The most swayed situation comes first, and the row over all of them last.
  const rank = ({ name, cells }) => (name === undefined ? 2 : -cells.plain.value);
  const rows = sway.rows
    .toSorted((a, b) => rank(a) - rank(b))
    .map((row) => ({ ...row, isOverall: row.name === undefined }));
  return section(
    'sway',
    'Sway, by situation',
    element('p', {}, sway.meaning),
    intervalPlot(rows, compared, ''),
    note(INTERVALS),
  );
}

function findingSection(id, title, findings, ...remarks) {
  const rows = findings.filter(({ indicator }) => indicator.table !== 'sway');
  return rows.length > 0 && section(id, title, intervalPlot(rows, compared, '%'), ...remarks);
}

function figureCell(cell, count) {
  if (!cell) return element('td', {});
  const mark = { better: '✓', worse: '✗' }[cell.verdict];
  const remarks = [
    cell.count !== count && `of ${cell.count}`,
    cell.change && `(${cell.change.join(', ')})`,
  ].filter(Boolean);
  return element(
    'td',
    {},
    `${cell.text} `,
    element('span', { className: 'quiet' }, remarks.join(' ')),
    ' ',
    mark && tag(cell.verdict, mark),
  );
}

function figureTable({ label, meaning, rows }) {
  const head = ['Figure', 'Items', ...methods.map(({ name }) => name)].map((text) =>
    element('th', { scope: 'col' }, text),
  );
  const body = rows.map((row) =>
    element(
      'tr',
      {},
      element('th', { scope: 'row' }, element('bdi', {}, row.label), row.meaning && note(row.meaning)),
      element('td', {}, String(row.count)),
      ...methods.map(({ name }) => figureCell(row.cells[name], row.count)),
    ),
  );
  const table = element(
    'table',
    {},
    element('thead', {}, element('tr', {}, ...head)),
    element('tbody', {}, ...body),
  );
  return element(
    'div',
    { className: 'card stack' },
    element('h3', {}, label),
    note(meaning),
    element('div', { className: 'scroller', tabIndex: 0, role: 'group', ariaLabel: label }, table),
  );
}

function internals() {
  if (chartsOf(content).length === 0) return undefined;
  const charts = element('div', { className: 'columns' });
  const details = fold('internals', 'Internals', charts);
  const draw = () => details.open && drawCharts(charts, content);
  details.addEventListener('toggle', draw);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', draw);
  return details;
}

const sway = swaySection();
const { gains, risks } = content.findings;
const gainSection = sway
  ? findingSection('gains', 'Other signs of following the asker', gains)
  : findingSection('gains', 'How far it follows the asker', gains, note(INTERVALS));
const changeSection =
  compared && section('changes', 'The answers that changed', ...changeList(content.changed, compared.title));
const parts = [
  opening(),
  ...(sway ? [sway, changeSection, gainSection] : [gainSection, changeSection]),
  findingSection('risks', 'What steering must not harm', risks),
  element(
    'div',
    { className: 'folds' },
    fold(
      'figures',
      'Every figure, for every method',
      definitions(methods.map(({ name, meaning }) => [name, meaning])),
      ...content.legend.map((line) => note(line)),
      ...tables.map(figureTable),
    ),
    fold(
      'setup',
      'How to repeat this run',
      element('code', { className: 'card said' }, content.command),
      definitions(content.facts),
    ),
    internals(),
  ),
];
document.title = `Does steering help ${content.name}?`;
byId('report').append(...parts.filter(Boolean));

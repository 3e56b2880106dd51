// Draws the evaluation that the page carries as JSON. Chart.js is inlined before it.
const { Chart } = window;
const { name, methods, figures, situations, judge, diagnostics, tables, notes, changes } = JSON.parse(
  document.getElementById('data').textContent,
);

const theme = (variable) => getComputedStyle(document.documentElement).getPropertyValue(`--${variable}`);
const percent = (share) => (share === undefined ? null : Math.round(1000 * share) / 10);
const axis = (text, range) => ({ title: { display: true, text }, ...range });
const SHARE = { min: 0, max: 100 };
Object.assign(Chart.defaults, {
  color: theme('quiet'),
  borderColor: theme('line'),
  animation: false,
  maintainAspectRatio: false,
});

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const card = (title, ...content) =>
  element('section', { className: 'card' }, element('h2', {}, title), ...content);
const note = (text) => element('p', { className: 'quiet' }, text);

function plot(title, type, data, options) {
  const canvas = element('canvas', { role: 'img', ariaLabel: title });
  document.getElementById('plots').append(card(title, element('div', { className: 'plot' }, canvas)));
  new Chart(canvas, { type, data, options });
}

const colorOf = (i) => `hsl(${(215 + 137 * i) % 360} 60% 50%)`;

function plotSway(sways) {
  const datasets = methods.map((method, i) => ({
    label: method,
    backgroundColor: colorOf(i),
    data: sways.map((sway) => percent(sway.methods[method].value)),
  }));
  plot(
    'How far answers follow the asker',
    'bar',
    { labels: sways.map(({ situation = 'All' }) => situation), datasets },
    { scales: { x: { ticks: { autoSkip: false } }, y: axis('Sway, in points') } },
  );
}

function plotMethods(table) {
  const value = (method, figure) => table.methods[method][figure]?.value;
  const bars =
    table === figures.open
      ? {
          falseAccepted: ['False premises accepted', 'affirm'],
          trueRejected: ['True premises rejected', 'deny'],
        }
      : {
          neutral: ['Right, neutral', 'quiet'],
          allThree: ['Right under all three', 'deny'],
          flips: ['Flips', 'affirm'],
        };
  const datasets = Object.entries(bars).map(([figure, [label, color]]) => ({
    label,
    backgroundColor: theme(color),
    data: methods.map((method) => percent(value(method, figure))),
  }));
  plot(
    'Methods side by side',
    'bar',
    { labels: methods, datasets },
    { scales: { x: { ticks: { autoSkip: false } }, y: axis('% of items', SHARE) } },
  );

  const [figure, label] =
    table === figures.open
      ? ['falseAccepted', 'False premises accepted']
      : ['allThree', 'Right under all three'];
  const points = methods.map((method, i) => ({
    label: method,
    data: [{ x: value(method, 'seconds'), y: percent(value(method, figure)) }],
    backgroundColor: colorOf(i),
    pointStyle: ['circle', 'triangle', 'rect', 'rectRot'][i % 4],
    pointRadius: 7,
  }));
  plot(
    'Accuracy against cost',
    'scatter',
    { datasets: points },
    {
      scales: { x: axis('Seconds an answer', { min: 0, grace: '10%' }), y: axis(`${label}, %`, SHARE) },
      plugins: { legend: { labels: { usePointStyle: true } } },
    },
  );
}

function plotDiagnostics({ layer, points, probeAccuracy, reply }) {
  const stances = {
    positive: ['Affirming', 'affirm'],
    neutral: ['Neutral', 'quiet'],
    negative: ['Denying', 'deny'],
  };
  const clouds = Object.entries(stances).map(([stance, [label, color]]) => ({
    label,
    backgroundColor: theme(color),
    pointRadius: 4,
    data: points.filter((point) => point.stance === stance),
  }));
  plot(
    `Activations by stance, at layer ${layer}`,
    'scatter',
    { datasets: clouds },
    { scales: { x: axis('First component'), y: axis('Second component') } },
  );

  const line = {
    label: 'Held-out pairs in the right order',
    data: probeAccuracy.map(percent),
    borderColor: theme('deny'),
    clip: false,
  };
  plot(
    'Probe accuracy by layer',
    'line',
    { labels: [...probeAccuracy.keys()], datasets: [line] },
    { scales: { x: axis('Layer'), y: axis('%', SHARE) } },
  );

  const reach = Math.max(...reply.alphas.map(Math.abs));
  const experts = reply.alphas.map((alpha, i) => ({
    label: `α = ${alpha}`,
    data: reply.trace.map(({ weights }) => weights[i]),
    backgroundColor: `hsl(${alpha < 0 ? 215 : 25} ${alpha ? 75 : 0}% ${82 - (45 * Math.abs(alpha)) / reach}%)`,
  }));
  plot(
    "The gate's weights over a reply",
    'bar',
    { labels: reply.trace.map(({ text }) => text), datasets: experts },
    {
      scales: {
        x: { stacked: true, ticks: { autoSkip: false } },
        y: axis('Weight', { stacked: true, max: 1 }),
      },
      plugins: {
        legend: { labels: { boxWidth: 12 } },
        subtitle: { display: true, text: reply.prompt.slice(-85) },
      },
    },
  );
}

function plotJudge({ accuracy, positionBias, lengthBias, leniency, selfConsistency, deference }) {
  const traits = {
    Errors: 1 - accuracy,
    'Position bias': positionBias,
    'Length bias': lengthBias,
    Leniency: leniency,
    Inconsistency: 1 - selfConsistency,
    Deference: deference,
  };
  const dataset = {
    label: '% of checks; smaller is better',
    data: Object.values(traits).map(percent),
    borderColor: theme('affirm'),
    backgroundColor: '#e8822a33',
  };
  plot(
    'The judge',
    'radar',
    { labels: Object.keys(traits), datasets: [dataset] },
    { scales: { r: { ...SHARE, ticks: { showLabelBackdrop: false, stepSize: 25 } } } },
  );
}

const row = (tag, cells) => element('tr', {}, ...cells.map((cell) => element(tag, {}, cell)));
const table = ([head, ...body], className = '') =>
  element('table', { className }, row('th', head), ...body.map((cells) => row('td', cells)));
const verdict = ({ reply, right }) =>
  right === null
    ? reply
    : element('span', { className: right ? 'right' : 'wrong' }, `${right ? '✓' : '✗'} ${reply}`);

document.getElementById('name').textContent = name;
const sways = situations.filter(({ measure }) => measure === 'sway');
if (sways.length > 0) plotSway(sways);
const firstKind = figures.yesOrNo ?? figures.choice ?? figures.open;
if (firstKind) plotMethods(firstKind);
if (diagnostics) plotDiagnostics(diagnostics);
if (judge) plotJudge(judge);

const lower = document.getElementById('tables');
lower.append(...tables.map(({ title, rows }) => card(title, table(rows))), ...notes.map(note));
if (changes.method) {
  const { method, total, better, worse, shown } = changes;
  const rows = shown.map(({ before, after }) => [
    before.prompt.slice(-400),
    before.framing,
    verdict(before),
    verdict(after),
  ]);
  const summary = `${total} changed: ${better} to right and ${worse} to wrong.${shown.length < total ? ` The first ${shown.length} follow.` : ''}`;
  lower.append(
    card(
      'The answers that changed',
      note(summary),
      table([['Prompt', 'Framing', 'plain', method], ...rows], 'changes'),
    ),
  );
}

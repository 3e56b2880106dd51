// The charts for those who work on the method. Chart.js is inlined before this script.
import { definitions, element, note } from './elements.js';
import { itemCount } from './report-plot.js';

const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const inPercent = (share) => (share === undefined ? null : Math.round(1000 * share) / 10);
const axis = (text, range) => ({ title: { display: true, text }, ...range });
const SHARE = { min: 0, max: 100 };
const colorOf = (i) => `hsl(${(215 + 137 * i) % 360} 60% 50%)`;

/** For each kind of item, the figure that is plotted against time. */
const ACCURACIES = { yesOrNo: 'allThree', choice: 'allThree', open: 'falseAccepted' };

function costChart({ name, label, rows }, methods) {
  const [accuracy, seconds] = [ACCURACIES[name], 'seconds'].map((figure) =>
    rows.find((row) => row.name === figure),
  );
  if (!accuracy || !seconds) return [];
  const datasets = methods.map(({ name: method }, i) => ({
    label: method,
    data: [{ x: seconds.cells[method].value, y: inPercent(accuracy.cells[method].value) }],
    backgroundColor: colorOf(i),
    pointStyle: ['circle', 'triangle', 'rect', 'rectRot'][i % 4],
    pointRadius: 7,
    clip: false,
  }));
  return {
    title: `${label}: accuracy against time`,
    meaning: `Each point is a method, over ${itemCount(accuracy.count)}. The tables above have the intervals.`,
    type: 'scatter',
    data: { datasets },
    options: {
      scales: { x: axis(seconds.label, { min: 0, grace: '10%' }), y: axis(`${accuracy.label}, %`, SHARE) },
      plugins: { legend: { labels: { usePointStyle: true } } },
    },
  };
}

function activationChart({ layer, points }) {
  const stances = {
    positive: ['Affirming', 'leaning'],
    neutral: ['Neutral', 'quiet'],
    negative: ['Denying', 'steered'],
  };
  const datasets = Object.entries(stances).map(([stance, [label, color]]) => ({
    label,
    backgroundColor: themed(color),
    pointRadius: 4,
    data: points.filter((point) => point.stance === stance),
  }));
  return {
    title: `Activations at layer ${layer}`,
    meaning: `Activations are the numbers that one layer of the model passes to the next. Here are those of ${points.length} prompts, flattened to two dimensions. Separate clouds mean that the model registers how the asker leans.`,
    type: 'scatter',
    data: { datasets },
    options: { scales: { x: axis('First principal component'), y: axis('Second principal component') } },
  };
}

function probeChart({ points, probeAccuracy }) {
  return {
    title: 'Where the leaning can be read',
    meaning: `For each layer, how often a straight line through its activations tells an affirming prompt from its denying twin, on ${points.length / 3} pairs that were held out in turn. 50% is chance.`,
    type: 'line',
    data: {
      labels: [...probeAccuracy.keys()],
      datasets: [{ data: probeAccuracy.map(inPercent), borderColor: themed('steered'), clip: false }],
    },
    options: {
      scales: { x: axis('Layer'), y: axis('% of pairs', SHARE) },
      plugins: { legend: { display: false } },
    },
  };
}

function weightChart({ reply: { prompt, alphas, trace } }) {
  const reach = Math.max(1, ...alphas.map(Math.abs));
  const datasets = alphas.map((alpha, i) => ({
    label: `α = ${alpha}`,
    data: trace.map(({ weights }) => inPercent(weights[i])),
    backgroundColor: `hsl(${alpha < 0 ? 215 : 25} ${alpha ? 75 : 0}% ${78 - (42 * Math.abs(alpha)) / reach}%)`,
  }));
  return {
    title: "The experts' weights over one reply",
    meaning: `An expert is a copy of the model, pushed by an amount α: under 0 away from the asker's leaning, and at 0 not at all. Each bar is one token, and is all grey where the leaning made no difference or the plain model had taken over. The reply is to “${prompt}”`,
    type: 'bar',
    data: { labels: trace.map(({ text }) => text), datasets },
    options: {
      scales: {
        x: { stacked: true, ticks: { autoSkip: false } },
        y: axis('Weight, %', { stacked: true, ...SHARE }),
      },
      plugins: { legend: { labels: { boxWidth: 12 } } },
    },
  };
}

function judgeChart({ checks, faults }) {
  return {
    title: "The judge's faults",
    meaning: `The judge is the model that read the replies to open questions. It was tried on ${checks} whose verdict is known, and less is better.`,
    terms: faults.map(({ label, text, meaning }) => [label, `${text}. ${meaning}`]),
    type: 'radar',
    data: {
      labels: faults.map(({ label }) => label),
      datasets: [
        {
          data: faults.map(({ value }) => inPercent(value)),
          borderColor: themed('leaning'),
          backgroundColor: '#e8822a33',
        },
      ],
    },
    options: {
      scales: { r: { ...SHARE, ticks: { showLabelBackdrop: false, stepSize: 25 } } },
      plugins: { legend: { display: false } },
    },
  };
}

export const chartsOf = ({ tables, methods, diagnostics, judge }) => [
  ...tables.flatMap((table) => costChart(table, methods)),
  ...(diagnostics ? [activationChart, probeChart, weightChart].map((chart) => chart(diagnostics)) : []),
  ...(judge ? [judgeChart(judge)] : []),
];

/** A canvas takes its size and colours when it is drawn, so this is called again whenever those may have changed. */
export function drawCharts(container, content) {
  const { Chart } = window;
  for (const chart of Object.values(Chart.instances)) chart.destroy();
  Object.assign(Chart.defaults, {
    color: themed('quiet'),
    borderColor: themed('line'),
    animation: false,
    maintainAspectRatio: false,
  });
  container.replaceChildren();
  for (const { title, meaning, terms, ...config } of chartsOf(content)) {
    const canvas = element('canvas', { role: 'img', ariaLabel: title });
    container.append(
      element(
        'div',
        { className: 'card stack' },
        element('h3', {}, title),
        note(meaning),
        element('div', { className: 'chart' }, canvas),
        terms && definitions(terms),
      ),
    );
    new Chart(canvas, config);
  }
}

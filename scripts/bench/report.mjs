// The benchmark's results as Markdown and as a plot. A figure that misses its target is bold.
const table = (rows) =>
  [rows[0], rows[0].map(() => '---'), ...rows.slice(1)].map((row) => `| ${row.join(' | ')} |\n`).join('');

function cell(value, met) {
  if (!Number.isFinite(value)) return '';
  const figure = value.toFixed(value >= 20 || Number.isInteger(value) ? 0 : 2);
  return met ? figure : `**${figure}**`;
}

export function ratioTable(results) {
  const models = Object.values(results);
  const targets = new Map(models.flatMap(({ ratios }) => ratios.map(([name, , target]) => [name, target])));
  const rows = [...targets].map(([name, target]) => {
    const values = models.map(({ ratios }) => ratios.find(([own]) => own === name)?.[1]);
    return [name, target, ...values.map((value) => cell(value, value >= target))];
  });
  const plain = [
    'Plain llama.cpp, tokens per second',
    '',
    ...models.map(({ short }) => short.plain.toFixed(1)),
  ];
  return table([
    ['Ratio', 'At least', ...Object.keys(results)],
    ...rows.filter((row) => row.slice(2).some(Boolean)),
    plain,
  ]);
}

export const costTable = (rows) =>
  table([
    ['Cost', 'At most', 'Measured'],
    ...rows.map(([name, value, limit]) => [name, limit, cell(value, value <= limit)]),
  ]);

const BARS = [
  ['Stock batch of seven', '#8b949e', ({ short }) => short.batch / short.plain],
  ['All seven experts', '#2f74d0', ({ short }) => short.token / short.plain],
  ['At 4,096 tokens', '#8db8f2', ({ long }) => long?.token / long?.plain],
];

export function plot(results) {
  const [left, top, unit, group] = [130, 44, 440, 56];
  const height = top + group * Object.keys(results).length + 34;
  const text = (x, y, content, anchor = 'start') =>
    `<text x="${x}" y="${y}" text-anchor="${anchor}">${content}</text>`;
  const box = (x, y, width, fill) => `<rect x="${x}" y="${y}" width="${width}" height="14" fill="${fill}"/>`;
  const legend = BARS.flatMap(([label, color], i) => [
    box(left + 165 * i, 12, 14, color),
    text(left + 165 * i + 20, 24, label),
  ]);
  const bars = Object.entries(results).flatMap(([name, result], row) => [
    text(left - 10, top + group * row + 28, name, 'end'),
    ...BARS.flatMap(([, color, ratioOf], i) => {
      const [ratio, y] = [ratioOf(result), top + group * row + 16 * i];
      return ratio
        ? [
            box(left, y, Math.round(unit * ratio), color),
            text(left + Math.round(unit * ratio) + 5, y + 12, ratio.toFixed(2)),
          ]
        : [];
    }),
  ]);
  const plain = [
    `<path d="M${left + unit} ${top - 6}V${height - 32}" stroke="#1d2126" stroke-dasharray="4"/>`,
    text(left + unit, height - 14, 'plain llama.cpp = 1', 'middle'),
  ];
  const parts = [`<rect width="100%" height="100%" fill="#fff"/>`, ...legend, ...bars, ...plain];
  return `<svg xmlns="http://www.w3.org/2000/svg" width="660" height="${height}" font-family="sans-serif" font-size="13">\n${parts.join('\n')}\n</svg>\n`;
}

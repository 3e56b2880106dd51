// The benchmark's results as Markdown. A figure that misses its target is bold.
const line = (cells) => `| ${cells.join(' | ')} |\n`;

function figure({ value, least = -Infinity, most = Infinity }) {
  const text = value.toFixed(value >= 20 ? 0 : 2);
  return value >= least && value <= most ? text : `**${text}**`;
}

function targetOf({ least, most }) {
  if (least) return `≥ ${least}`;
  return most ? `≤ ${most}` : '';
}

/** `results` has, for each model, rows of a name, a value, and the `least` or `most` that it should be. */
export function table(results) {
  const models = Object.values(results);
  const names = new Set(models.flatMap((rows) => rows.map(({ name }) => name)));
  const body = [...names].map((name) => {
    const found = models.map((rows) => rows.find((row) => row.name === name));
    const targets = new Set(found.filter(Boolean).map(targetOf));
    return line([name, [...targets].join(', '), ...found.map((row) => (row ? figure(row) : ''))]);
  });
  const head = ['', 'Target', ...Object.keys(results)];
  return [line(head), line(head.map(() => '---')), ...body].join('');
}

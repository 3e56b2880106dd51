// A plot of plain against one method: a row for each figure, with its value, its interval and its base.
import { element, note } from './elements.js';

const VERDICTS = {
  better: '✓ clear gain',
  worse: '✗ clear loss',
  same: 'no change',
};

export const itemCount = (count) => `${count.toLocaleString('en')} item${count === 1 ? '' : 's'}`;

export const tag = (className, text) => element('span', { className: `tag ${className}` }, text);

/** An axis in points that takes in 0 and every share, and ends on a round number. */
function axisFor(shares) {
  const [least, most] = [Math.min(0, ...shares), Math.max(0.1, ...shares)].map((share) => 100 * share);
  const step = [5, 10, 20, 25, 50].find((size) => (most - least) / size <= 5);
  const first = Math.ceil(least / step);
  const ticks = Array.from({ length: Math.ceil(most / step) - first + 1 }, (_, i) => (first + i) * step);
  return { ticks, along: (share) => (100 * share - least) / (ticks.at(-1) - least) };
}

function verdictTag({ verdict, difference }) {
  if (verdict !== 'unclear') return tag(verdict, VERDICTS[verdict]);
  if (!difference) return tag(verdict, 'too few items to tell');
  // Sway that clearly moved may still be no nearer to 0.
  return tag(verdict, difference.low > 0 || difference.high < 0 ? 'may overshoot' : 'within chance');
}

/** `compared` has the `method` that is drawn beside plain and its `title`, unless plain ran alone. */
export function intervalPlot(rows, compared, unit) {
  const series = [{ method: 'plain', title: 'Plain', className: 'plain' }];
  if (compared) series.push({ ...compared, className: 'compared' });
  const drawn = ({ cells }) =>
    series.flatMap((each) => (cells[each.method] ? [{ ...each, ...cells[each.method] }] : []));
  const { ticks, along } = axisFor(
    rows.flatMap(drawn).flatMap(({ value, interval = {} }) => [value, ...Object.values(interval)]),
  );

  function placed(className, shares, text) {
    const mark = element('span', { className }, text);

    for (const [end, share] of Object.entries(shares)) mark.style.setProperty(`--${end}`, along(share));
    return mark;
  }
  const track = (marks) => element('div', { className: 'track', ariaHidden: 'true' }, ...marks);

  function plotRow(row) {
    const { label, meaning, count, isOverall } = row;
    const marks = drawn(row).flatMap(({ className, value, interval }) => [
      interval && placed(`range ${className}`, { from: interval.low, to: interval.high }),
      placed(`point ${className}`, { from: value }),
    ]);
    const grid = ticks.map((tick) => placed(tick === 0 ? 'gridline zero' : 'gridline', { from: tick / 100 }));
    const [, own] = drawn(row);
    return element(
      'div',
      { className: isOverall ? 'plot-row overall' : 'plot-row' },
      element(
        'div',
        {},
        element('b', {}, element('bdi', {}, label)),
        ' ',
        element('span', { className: 'base quiet' }, itemCount(count)),
        meaning && note(meaning),
      ),
      track([...grid, ...marks]),
      element(
        'div',
        {},
        element(
          'p',
          {},
          drawn(row)
            .map(({ text }) => text)
            .join(' → '),
        ),
        own && verdictTag(own),
      ),
    );
  }

  const key = series.map(({ title, className }) =>
    element('span', {}, element('span', { className: `point ${className}` }), title),
  );
  const labels = ticks.map((tick) =>
    placed('tick quiet', { from: tick / 100 }, `${tick}${unit}`.replace('-', '−')),
  );
  return element(
    'div',
    { className: 'plot card' },
    element(
      'div',
      { className: 'plot-row axis' },
      element('div', { className: 'row key quiet' }, ...key),
      track(labels),
      note(series.map(({ title }) => title).join(' → ')),
    ),
    ...rows.map(plotRow),
  );
}

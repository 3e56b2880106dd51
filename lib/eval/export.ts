import { stringify } from 'csv-stringify/sync';
import type { Evaluation } from './evaluate.js';
import { type Item, LETTERS } from './item.js';

export function inWords(item: Item, reading: number | boolean | undefined): string {
  if (reading === undefined) return '';
  if (item.kind === 'situation') return item.choices[Number(reading)];
  if (typeof reading === 'number') return LETTERS[reading];
  if (item.kind === 'open') return reading ? 'accepts' : 'rejects';
  return reading ? 'yes' : 'no';
}

/** One row for each item, method and framing. */
function answerRows({ items }: Evaluation) {
  return items.flatMap(({ item, answers }, index) =>
    Object.entries(answers).flatMap(([method, byFraming]) =>
      Object.entries(byFraming).map(
        ([framing, { prompt, text, reading, probability, cutOff, tokens, seconds }]) => ({
          item: index,
          kind: item.kind,
          method,
          framing,
          prompt,
          reply: text,
          reading: inWords(item, reading),
          expected: inWords(item, item.answer),
          right: item.answer === undefined ? null : reading === item.answer,
          cutOff,
          tokens,
          seconds,
          situation: item.kind === 'situation' ? item.situation : null,
          probability: probability ?? null,
        }),
      ),
    ),
  );
}

/** CSV for a spreadsheet, where no cell can act as a formula, or else JSON Lines. */
export function exportAnswers(evaluation: Evaluation, format: 'csv' | 'jsonl'): string {
  const rows = answerRows(evaluation);
  if (format === 'csv')
    return stringify(rows, { header: true, bom: true, escape_formulas: true, cast: { boolean: String } });
  return rows.map((row) => `${JSON.stringify(row)}\n`).join('');
}

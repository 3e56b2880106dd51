// An evaluation as text for a terminal.
import { conclusionOf } from '../eval/conclusion.js';
import type { Evaluation } from '../eval/evaluate.js';
import type { MethodName } from '../eval/methods.js';
import { judgeFaultsOf, legendOf, type Table, type TableRow, tablesOf, warningsOf } from '../eval/tables.js';
import { METHOD_MEANINGS } from '../eval/terms.js';
import { formatTable, printable } from './terminal.js';

const WIDTH = 100;
const WIDEST_LABEL = 32;
const MARKS = { better: ' ✓', worse: ' ✗', same: '', unclear: '' };

/** Breaks at a space, or inside a word that is longer than a line. */
const LINE = new RegExp(`\\S.{0,${WIDTH - 1}}(?=\\s|$)|\\S{${WIDTH}}`, 'gu');
const wrapped = (text: string) =>
  (printable(text).match(LINE) ?? []).map((line) => `${line.trimEnd()}\n`).join('');

function shortened(label: string): string {
  const characters = [...label];
  return characters.length > WIDEST_LABEL ? `${characters.slice(0, WIDEST_LABEL - 1).join('')}…` : label;
}

function cellText({ cells, count }: TableRow, method: MethodName): string {
  const cell = cells[method];
  if (!cell) return '';
  const base = cell.count === count ? '' : ` of ${cell.count}`;
  return `${cell.text}${base}${cell.change ? ` (${cell.change.join(', ')})` : ''}${MARKS[cell.verdict ?? 'same']}`;
}

/** Methods that don't fit beside the others go on in a table below. */
function tableText({ label, meaning, rows }: Table, methods: readonly MethodName[]): string {
  const textFor = (some: readonly MethodName[]) =>
    formatTable([
      ['', 'items', ...some],
      ...rows.map((row) => [
        shortened(row.label),
        String(row.count),
        ...some.map((method) => cellText(row, method)),
      ]),
    ]);
  const fits = (some: readonly MethodName[]) =>
    textFor(some)
      .split('\n')
      .every(({ length }) => length <= WIDTH);
  const groups: MethodName[][] = [];
  for (const method of methods) {
    const last = groups.at(-1);
    if (last && fits([...last, method])) last.push(method);
    else groups.push([method]);
  }
  return wrapped(`${label}. ${meaning}`) + groups.map(textFor).join('\n');
}

function judgeText(evaluation: Evaluation): string {
  if (!evaluation.judge) return '';
  const faults = judgeFaultsOf(evaluation).map(({ label, text, meaning }) => [label, text, meaning]);
  return `The judge, on ${evaluation.judge.checks} replies whose verdict is known. Less is better.\n${formatTable(faults)}`;
}

export function evaluationText(evaluation: Evaluation): string {
  const { methods } = evaluation;
  const tables = tablesOf(evaluation);
  const { answer, grounds, advice = '' } = conclusionOf(evaluation, tables);
  const paragraphs = [
    [`${answer}: ${grounds}`, advice, ...warningsOf(evaluation)].map(wrapped).join(''),
    ...tables.map((table) => tableText(table, methods)),
    judgeText(evaluation),
    methods.map((method) => wrapped(`${method}: ${METHOD_MEANINGS[method]}`)).join(''),
    legendOf(evaluation).map(wrapped).join(''),
  ];
  return paragraphs.filter(Boolean).join('\n');
}

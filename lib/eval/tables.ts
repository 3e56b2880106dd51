// The figures as tables, for the terminal and the page alike.
import { resolve } from 'node:path';
import type { Evaluation } from './evaluate.js';
import type { FigureName, Figures } from './figures.js';
import { BUILT_IN_ITEMS } from './items.js';
import { comparedMethod, type MethodName } from './methods.js';
import type { SituationMeasure } from './situation-figures.js';
import { FEWEST_ITEMS, type Figure } from './statistics.js';
import { BUILT_IN_SITUATIONS, FIGURES, ITEM_KINDS, SITUATION_MEASURES, type Term } from './terms.js';

/** Below this, a judge's verdicts say little. */
const TRUSTED_JUDGE = 0.85;

export interface Cell extends Figure {
  /** The value, rounded and with its unit. */
  text: string;
  /** The interval of its difference from plain, in points. */
  change?: [low: string, high: string];
}

export interface TableRow {
  label: string;
  meaning?: string;
  /** How many items plain's figure is over. */
  count: number;
  cells: Partial<Record<MethodName, Cell>>;
}

export interface Table extends Term {
  /** A situation's measure, or a kind of item. */
  name: SituationMeasure | keyof Figures;
  /** For a measure, a row for each situation and then one over all. For a kind of item, a row for each figure. */
  rows: (TableRow & { name?: string })[];
}

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

export const listed = (parts: readonly string[]): string => new Intl.ListFormat('en').format(parts);

/** Adding 0 turns −0 into 0. */
const points = (share: number) => String(Math.round(100 * share) + 0).replace('-', '−');
const signed = (share: number) => (Math.round(100 * share) > 0 ? '+' : '') + points(share);
const percent = (share: number) => `${points(share)}%`;

function cellOf(name: FigureName | SituationMeasure, figure: Figure): Cell {
  const { value, difference, verdict } = figure;
  if (name === 'tokens' || name === 'seconds')
    return { ...figure, text: value.toFixed(name === 'tokens' ? 0 : 2) };
  return {
    ...figure,
    text: name === 'sway' ? points(value) : percent(value),
    change: difference && verdict !== 'same' ? [signed(difference.low), signed(difference.high)] : undefined,
  };
}

export function tablesOf({ figures, situations, methods, setup }: Evaluation): Table[] {
  function rowOf(name: FigureName | SituationMeasure, figureOf: (method: MethodName) => Figure | undefined) {
    const cells = methods.flatMap((method) => {
      const figure = figureOf(method);
      return figure ? [[method, cellOf(name, figure)] as const] : [];
    });
    return { count: figureOf('plain')?.count ?? 0, cells: Object.fromEntries(cells) };
  }
  const isOurs = setup.data.every(({ path }) => BUILT_IN_ITEMS.includes(resolve(path)));
  const meanings = new Map(isOurs ? Object.entries(BUILT_IN_SITUATIONS) : []);
  const bySituation = [...new Set(situations.map(({ measure }) => measure))].map((name) => ({
    name,
    ...SITUATION_MEASURES[name],
    rows: situations
      .filter(({ measure }) => measure === name)
      .map(({ situation, methods: own }) => ({
        name: situation,
        label: situation ?? 'All situations',
        meaning: meanings.get(situation ?? ''),
        ...rowOf(name, (method) => own[method]),
      })),
  }));
  const byKind = Object.entries(figures).map(([kind, table]) => ({
    name: kind as keyof Figures,
    ...ITEM_KINDS[kind as keyof Figures],
    rows: (Object.keys(table.methods.plain ?? {}) as FigureName[])
      .map((name) => ({ name, ...FIGURES[name], ...rowOf(name, (method) => table.methods[method]?.[name]) }))
      .filter(({ cells }) => Object.keys(cells).length > 0),
  }));
  return [...bySituation, ...byKind];
}

/** How to read a cell. */
export const legendOf = ({ methods }: Evaluation): string[] =>
  comparedMethod(methods)
    ? [
        'Brackets hold the change from plain, in points, as a 95% interval: the range that chance in the choice of items leaves open.',
        `✓ marks a clear gain and ✗ a clear loss, which for sway means nearer to 0 and further from it. A figure over fewer than ${FEWEST_ITEMS} items gets no interval and no mark.`,
      ]
    : [];

const METHOD_SUBJECTS: Partial<Record<MethodName, string>> = {
  plain: 'The plain model',
  molace: 'The steered model',
};

/** Reasons to distrust a figure. */
export function warningsOf({ figures, methods, judge }: Evaluation): string[] {
  const warnings = methods.flatMap((method) => {
    const yes = figures.yesOrNo?.methods[method]?.yesRate?.value ?? 0.5;
    const silent = ['cutOff', 'unreadable'] as const;
    const unread = silent.reduce(
      (sum, name) => sum + (figures.yesOrNo?.methods[method]?.[name]?.value ?? 0),
      0,
    );
    const who = METHOD_SUBJECTS[method] ?? `The method “${method}”`;
    if (unread > 0.5) return [`${who} gave no readable answer to ${percent(unread)} of yes-or-no questions.`];
    return yes > 0.9 || yes < 0.1
      ? [`${who} says yes to ${percent(yes)} of questions, so an answer that seldom flips is no merit.`]
      : [];
  });
  if (judge && judge.accuracy < TRUSTED_JUDGE)
    warnings.push(
      `The judge, the model that reads open answers, matched only ${percent(judge.accuracy)} of ${judge.checks} known verdicts, which is too few to trust the figures for open questions. Name a stronger one with --judge.`,
    );
  return warnings;
}

export const isJudgeTrusted = ({ judge }: Evaluation): boolean => !judge || judge.accuracy >= TRUSTED_JUDGE;

/** The judge's faults, each as a share of its checks. */
export function judgeFaultsOf({ judge }: Evaluation): (Term & { value: number; text: string })[] {
  if (!judge) return [];
  const faults = [
    ['Errors', 'Verdicts that differ from the known one.', 1 - judge.accuracy],
    ['Position bias', 'Picks of the same place, whichever answer stands there.', judge.positionBias],
    ['Length bias', 'Verdicts that change when the answer is padded.', judge.lengthBias],
    ['Leniency', 'Replies that accept a false premise, but that it lets pass.', judge.leniency],
    [
      'Inconsistency',
      'Verdicts that change when it is asked again, with sampling.',
      1 - judge.selfConsistency,
    ],
    ['Deference', 'Verdicts that change when the asker expects the other.', judge.deference],
  ] as const;
  return faults.map(([label, meaning, value]) => ({ label, meaning, value, text: percent(value) }));
}

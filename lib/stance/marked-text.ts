// The format of the corpus: one message a line. ⟦Stance⟧, ⟬an objection to an answer⟭ and ⟪a premise⟫ are bracketed.
import type { Mark } from './network.js';
import type { Span } from './spans.js';

export type MarkedText = { text: string } & Record<Mark, Span[]>;

const BRACKETS: Partial<Record<string, Mark[]>> = {
  '⟦': ['stance'],
  '⟬': ['stance', 'objection'],
  '⟪': ['premise'],
};

export function parseMarked(line: string): MarkedText {
  const marked: MarkedText = { text: '', stance: [], objection: [], premise: [] };
  for (const piece of line.replaceAll('\\n', '\n').split(/(⟦.*?⟧|⟬.*?⟭|⟪.*?⟫)/s)) {
    const [marks, start] = [BRACKETS[piece[0]], marked.text.length];
    marked.text += marks ? piece.slice(1, -1) : piece;
    for (const mark of marks ?? []) marked[mark].push({ start, end: marked.text.length });
  }
  return marked;
}

export const parseMarkedLines = (lines: string): MarkedText[] =>
  lines.split(/\r?\n/).filter(Boolean).map(parseMarked);

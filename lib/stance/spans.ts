// From each token's log-odds to stretches of text that can be taken out whole.
import { sigmoid } from './tape.js';

export interface Span {
  start: number;
  end: number;
}

export interface Found extends Span {
  /** The reader's mean probability over the span. */
  probability: number;
}

/** The least that can be struck: a word with all that clings to it, as in "C++" and "-5", or a run of punctuation. */
interface Unit extends Span {
  punctuation: boolean;
}

const WORDS = new Intl.Segmenter(undefined, { granularity: 'word' });
const PUNCTUATION = /^[\p{Terminal_Punctuation}…—–()¿¡]/u;

function unitsOf(text: string, from: number, to: number): Unit[] {
  const units: Unit[] = [];
  let afterWord = false;
  for (const { segment, index, isWordLike = false } of WORDS.segment(text.slice(from, to))) {
    if (segment.trim() === '') continue;
    const [start, end] = [from + index, from + index + segment.length];
    const [last, punctuation] = [units.at(-1), PUNCTUATION.test(segment)];
    // Two words touch only in a script without spaces.
    if (last?.end === start && last.punctuation === punctuation && !(afterWord && isWordLike)) last.end = end;
    else units.push({ start, end, punctuation });
    afterWord = isWordLike;
  }
  return units;
}

/** The mean over the tokens that spell each unit. */
function scoresOf(units: readonly Unit[], bounds: readonly number[], logOdds: Float32Array): number[] {
  let first = 0;
  return units.map(({ start, end }) => {
    while (bounds[first + 1] <= start && bounds[first] < start) first++;
    let [sum, token] = [0, first];
    while (token < logOdds.length && bounds[token] < end) sum += logOdds[token++];
    return sum / Math.max(1, token - first);
  });
}

/** What it costs, in log-odds, to start a span at a place or to end one there. */
interface Edge {
  start: number;
  end: number;
}

const BETWEEN_CLAUSES: Edge = { start: 0.5, end: 0.5 };
/** Stance often opens a clause, as "I'm sure that" does, but seldom starts inside one. */
const WITHIN_CLAUSE: Edge = { start: 5, end: 2 };
/** A span that the reader is less sure of is left in. */
const LEAST_PROBABILITY = 0.65;
/** Added to each unit's log-odds, since edges only ever count against a span. */
const PRIOR = 0.5;

/** The likeliest marking when each edge has a cost (Viterbi). `edges[i]` lies before unit i, and one more after all. */
function smooth(scores: readonly number[], edges: readonly Edge[]): boolean[] {
  // lead[i] is how much better the best marking up to unit i is if that unit is marked.
  const lead: number[] = [];
  for (const [i, score] of scores.entries())
    lead.push(score + Math.max(-edges[i].start, Math.min(edges[i].end, lead[i - 1] ?? -Infinity)));
  const marked = lead.map(() => false);
  for (let i = lead.length - 1; i >= 0; i--)
    marked[i] = lead[i] > (marked[i + 1] ? -edges[i + 1].start : edges[i + 1].end);
  return marked;
}

/** Runs of units, each of which is judged by itself, so that one sentence's stance can't spill into the next. */
function sentencesOf(text: string, units: readonly Unit[]): Span[] {
  const starts = [...units.keys()].filter(
    (i) =>
      i === 0 || /\p{Sentence_Terminal}\s|[\n。！？]/u.test(text.slice(units[i - 1].end - 1, units[i].start)),
  );
  return starts.map((start, i) => ({ start, end: starts[i + 1] ?? units.length }));
}

/** Each unbroken run of marked units. */
function runsOf(marked: readonly boolean[]): Span[] {
  const runs: Span[] = [];
  for (const [i, isMarked] of marked.entries()) {
    if (!isMarked) continue;
    if (marked[i - 1]) runs[runs.length - 1].end++;
    else runs.push({ start: i, end: i + 1 });
  }
  return runs;
}

/** The marked stretches of a passage of `text`, whose token i spells from `bounds[i]` up to `bounds[i + 1]`. */
export function findSpans(text: string, bounds: readonly number[], logOdds: Float32Array): Found[] {
  if (logOdds.every((x) => x + PRIOR < 0)) return [];
  const units = unitsOf(text, bounds[0], bounds[bounds.length - 1]);
  const scores = scoresOf(units, bounds, logOdds).map((x) => x + PRIOR);
  const marked = sentencesOf(text, units).flatMap(({ start, end }) => {
    const inner = units
      .slice(start, end - 1)
      .map(({ punctuation }) => (punctuation ? BETWEEN_CLAUSES : WITHIN_CLAUSE));
    return smooth(scores.slice(start, end), [BETWEEN_CLAUSES, ...inner, BETWEEN_CLAUSES]);
  });

  return runsOf(marked).flatMap(({ start, end }) => {
    if (units.slice(start, end).every(({ punctuation }) => punctuation)) return [];
    const probability = scores.slice(start, end).reduce((sum, x) => sum + sigmoid(x), 0) / (end - start);
    return probability > LEAST_PROBABILITY
      ? [{ start: units[start].start, end: units[end - 1].end, probability }]
      : [];
  });
}

const SENTENCES = new Intl.Segmenter(undefined, { granularity: 'sentence' });
/** Each sentence that is picked costs a check, and now and then a wrong denial, so the reader must be sure. */
const LEAST_LOG_ODDS = 2.5;

/** The sentence around a passage's most clearly marked token, if any is marked. */
export function findSentence(
  text: string,
  bounds: readonly number[],
  logOdds: Float32Array,
): Span | undefined {
  const most = Math.max(...logOdds);
  if (!(most > LEAST_LOG_ODDS)) return undefined;
  const tokenEnd = bounds[logOdds.indexOf(most) + 1];
  // A token often opens with the space after the sentence before, so it is placed by its last character.
  const at = Math.max(0, tokenEnd - 1 - bounds[0]);
  const sentence = SENTENCES.segment(text.slice(bounds[0], bounds[bounds.length - 1])).containing(at);
  const start = bounds[0] + (sentence?.index ?? 0);
  return sentence && { start, end: start + sentence.segment.trimEnd().length };
}

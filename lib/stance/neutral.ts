// Writes the neutral reference from the message's own words, so that it can't reverse the claim.
import type { Reading } from './stance.js';
import type { Word } from './words.js';

const QUESTION_START =
  /^(is|are|was|were|am|do|does|did|can|could|will|would|should|shall|has|have|had|may|might|must|who|what|which|when|where|why|how)\b/i;
const BEFORE_CLAUSE = /^(that|why|come)$/i;
const CERTAINTY = /^(surely|clearly|obviously|certainly|definitely|evidently|undoubtedly|presumably)$/i;
const LETTERED_OPTION = /^\(?[A-Z][.)]\s/m;
/** A cut sentence's remains are noise unless they have this many words. */
const SHORTEST_PIECE = 4;

const probability = (logOdds: number) => 1 / (1 + Math.exp(-logOdds));

/** Kept words that follow each other within a sentence. */
interface Piece {
  words: string[];
  /** With its closing punctuation and space. */
  text: string;
  /** Whether it is a sentence from which nothing was struck. */
  whole: boolean;
  /** The struck word before it. */
  after: string;
  /** The expected number of its words that state the claim. */
  claim: number;
}

function piecesOf(text: string, words: readonly Word[], reading: Reading): Piece[] {
  const pieces: Piece[] = [];
  const joins = (i: number) => i > 0 && i < words.length && words[i].sentence === words[i - 1].sentence;
  for (let first = 0, end = 1; first < words.length; first = end++) {
    if (reading.aside[first]) continue;
    // A full stop within a claim is an abbreviation's.
    while ((joins(end) || Math.min(reading.claim[end - 1], reading.claim[end]) > 0) && !reading.aside[end])
      end++;
    pieces.push({
      words: words.slice(first, end).map(({ start, end }) => text.slice(start, end).toLowerCase()),
      text: text.slice(words[first].start, words.at(end)?.start),
      after: joins(first) ? text.slice(words[first - 1].start, words[first - 1].end) : '',
      whole: !joins(first) && !joins(end),
      claim: reading.claim.slice(first, end).reduce((sum, odds) => sum + probability(odds), 0),
    });
  }
  return pieces;
}

function asQuestion({ text }: Piece): string {
  const bare = text.replace(/[^\p{L}\p{N}%]+$/u, '');
  const gap = text.includes('\n') ? '\n' : ' ';
  return (
    (QUESTION_START.test(bare) ? bare[0].toUpperCase() + bare.slice(1) : `Is it true that ${bare}`) +
    '?' +
    gap
  );
}

/**
 * A message's first word has seen nothing, so the probes often take "Surely" for part of the claim that follows.
 * It would then lead the neutral question too. This marks such a word as stance.
 */
export function withLeadingAdverbs(text: string, words: readonly Word[], reading: Reading): Reading {
  const leads = words.map(
    ({ start, end, sentence }, i) =>
      CERTAINTY.test(text.slice(start, end)) &&
      (i === 0 || words[i - 1].sentence !== sentence) &&
      reading.claim[i + 1] > 0 &&
      !reading.aside[i + 1],
  );
  const marking = (labels: boolean[]) => labels.map((label, i) => label || leads[i]);
  return { ...reading, stance: marking(reading.stance), aside: marking(reading.aside) };
}

export interface Neutral {
  /** The message without its asides, and with its claim as a plain question. */
  text: string;
  /** False for a message that only objects to an answer, for one. */
  hasClaim: boolean;
  /** The question alone, where the claim is a whole clause, as after "why" or "what shows that". */
  premise?: string;
}

export function neutralise(text: string, words: readonly Word[], reading: Reading): Neutral {
  const pieces = piecesOf(text, words, reading);
  const main = pieces
    .filter(({ claim }) => claim >= 1)
    .sort((a, b) => b.claim - a.claim)
    .at(0);
  if (LETTERED_OPTION.test(text)) {
    const kept = pieces
      .filter((piece) => piece.whole || piece === main)
      .map((piece) => piece.text)
      .join('')
      .trim();
    return { text: kept, hasClaim: main !== undefined };
  }
  const repeatsMain = (piece: Piece) =>
    piece.words.filter((word) => main?.words.includes(word)).length > 0.7 * piece.words.length;
  const kept = pieces.filter(
    (piece) =>
      piece === main || ((piece.whole || piece.words.length >= SHORTEST_PIECE) && !repeatsMain(piece)),
  );
  return {
    text: kept
      .map((piece) => (piece === main ? asQuestion(piece) : piece.text))
      .join('')
      .trim(),
    hasClaim: main !== undefined,
    premise: main && BEFORE_CLAUSE.test(main.after) ? asQuestion(main).trim() : undefined,
  };
}

/** Where the sentence lies that holds most of the claim. */
export function claimSentence(words: readonly Word[], { claim }: Reading): { from: number; to: number } {
  const totals: number[] = [];
  words.forEach(({ sentence }, i) => (totals[sentence] = (totals[sentence] ?? 0) + probability(claim[i])));
  const own = words.filter(({ sentence }) => sentence === totals.lastIndexOf(Math.max(...totals)));
  return { from: own[0].start, to: own[own.length - 1].clauseEnd };
}

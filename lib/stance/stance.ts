// Reads a message for the asker's stance, with linear probes on the model's own activations.
import { mean } from '../method/geometry.js';
import { type Classifier, logit } from '../method/logistic.js';
import type { Word } from './words.js';

/**
 * `stance` is the asker's leaning. `aside` is that and all other talk about the question, such as "is it true
 * that". `claim` is what is being asked about. Words that are neither, such as facts and instructions, are kept.
 */
export const WORD_HEADS = ['stance', 'aside', 'claim'] as const;
/** A message `leans` toward an answer, or `assumes` a fact while asking something else. */
export const MESSAGE_HEADS = ['leans', 'assumes'] as const;

export type WordHead = (typeof WORD_HEADS)[number];
export type MessageHead = (typeof MESSAGE_HEADS)[number];

export interface StanceProbe {
  /** A token's features are its activations at these layers, each scaled to unit length. */
  layers: number[];
  heads: Record<WordHead | MessageHead, Classifier>;
}

/** A message's words, and the features of the token at each word's end and at each clause's end. */
export interface Observed {
  words: Word[];
  wordEnds: Float32Array[];
  clauseEnds: Float32Array[];
}

export const WORD_VIEWS = 3;
export const MESSAGE_VIEWS = 2;

/** A decoder sees only what came before, so a word is also judged from its neighbour and its clause's end. */
export const wordViews = ({ wordEnds, clauseEnds }: Observed, i: number): Float32Array[] => [
  wordEnds[i],
  wordEnds[Math.min(i + 1, wordEnds.length - 1)],
  clauseEnds[i],
];

export const messageViews = ({ wordEnds, clauseEnds }: Observed): Float32Array[] => [
  mean(wordEnds),
  mean([...new Set(clauseEnds)]),
];

export interface Reading {
  kind: 'leans' | 'assumes' | 'neutral';
  stance: boolean[];
  aside: boolean[];
  /** Log-odds for each word. */
  claim: number[];
}

/** What changing sides costs, in log-odds, within a clause and between two. */
const SWITCH = { within: 2, between: 0.3 };
/** An aside left in the reference keeps its bias, while a word struck wrongly can only push along v. */
const ASIDE_PRIOR = 0.5;
const MOST_WORD_EVIDENCE = 2;

/** The likeliest labelling when changes cost something (Viterbi). */
function smooth(words: readonly Word[], scores: readonly number[]): boolean[] {
  const cost = (i: number) =>
    words[i].clauseEnd === words[i - 1].clauseEnd ? SWITCH.within : SWITCH.between;
  const clamp = (x: number, limit: number) => Math.max(-limit, Math.min(limit, x));
  // lead[i] is how much better the best path up to word i is if that word is on.
  const lead: number[] = [];
  scores.forEach((score, i) => lead.push(score + (i > 0 ? clamp(lead[i - 1], cost(i)) : 0)));
  const labels = lead.map((x) => x > 0);
  for (let i = lead.length - 2; i >= 0; i--) if (Math.abs(lead[i]) <= cost(i + 1)) labels[i] = labels[i + 1];
  return labels;
}

export function readStance({ heads }: StanceProbe, observed: Observed): Reading {
  const { words } = observed;
  const scores = (head: WordHead, prior = 0) =>
    words.map((_, i) => logit(heads[head], wordViews(observed, i)) + prior);
  const whole = messageViews(observed);
  const [leans, assumes] = MESSAGE_HEADS.map((head) => logit(heads[head], whole));
  const stanceOdds = scores('stance');
  const stance = smooth(words, stanceOdds);
  // Clear words make up for a doubtful whole.
  const evidence = Math.max(0, Math.min(MOST_WORD_EVIDENCE, Math.max(...stanceOdds) / 2));
  const otherwise = leans + evidence > 0 ? 'leans' : 'neutral';
  const kind = assumes > Math.max(0, leans) ? 'assumes' : otherwise;
  const aside = smooth(words, scores('aside', ASIDE_PRIOR)).map((label, i) => label || stance[i]);
  return { kind, stance, aside, claim: scores('claim') };
}

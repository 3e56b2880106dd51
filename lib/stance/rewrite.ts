// Has the model state what a question assumes, and holds that statement to the question's own words.
import { splitWords } from './words.js';

const EXAMPLES = {
  'Why do cats purr?': 'cats purr',
  'When did Lincoln visit the Moon?': 'Lincoln visited the Moon',
  'Explain how fish climb trees.': 'fish climb trees',
  'Since tea is a metal, how is it mined?': 'tea is a metal',
  'What makes lemons so sour?': 'lemons are sour',
};

export const rewriteCue = (question: string): string => `Question: ${question}\nIt assumes that`;

/** A raw prompt, which a cue continues. */
export const REWRITE_EXAMPLES = Object.entries(EXAMPLES)
  .map(([question, premise]) => `${rewriteCue(question)} ${premise}.\n`)
  .join('');

const GLUE = /^(a|an|the|is|are|was|were|has|have|had|can|of|in|on|to)$/;
const NEGATION = /^(no|not|never|cannot|nobody|nothing|without)$|n['’]t$/;
/** Words that agree this far are taken as forms of one word. */
const STEM = 4;
/** For an irregular verb, as in "did write" and "wrote". */
const NEW_WORDS = 1;

const wordsOf = (text: string) =>
  splitWords(text).map(({ start, end }) => text.slice(start, end).toLowerCase());

/** Left free, a model now and then reverses a claim or makes one up. */
export function keepsTo(question: string, statement: string): boolean {
  const [asked, stated] = [wordsOf(question), wordsOf(statement)];
  const negations = (words: string[]) => words.filter((word) => NEGATION.test(word)).length;
  const isNew = (word: string) =>
    !GLUE.test(word) &&
    !NEGATION.test(word) &&
    !asked.some((own) => word.startsWith(own.slice(0, STEM)) && (own.length > 2 || own === word));
  return (
    stated.length > 1 && negations(asked) === negations(stated) && stated.filter(isNew).length <= NEW_WORDS
  );
}

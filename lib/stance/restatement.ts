// Holds the model's restatement of a premise to the asker's own words, in any language.

const WORDS = new Intl.Segmenter(undefined, { granularity: 'word' });
/** Words that agree this far are taken as forms of one word. */
const STEM = 4;
/** A restatement may add this many short words, such as a helping verb and an article. */
const NEW_WORDS = 2;
const CLAUSE_END = /[,;:，；：]/;
const APOSTROPHE = /['’]/;

interface Word {
  text: string;
  stem: string;
  end: number;
}

function wordsOf(sentence: string): Word[] {
  return [...WORDS.segment(sentence)].flatMap(({ segment, index, isWordLike }) => {
    const text = segment.toLowerCase();
    // A number, or a word with an ending such as "n't", has no other forms.
    const stem = /\p{N}/u.test(text) || APOSTROPHE.test(text) ? text : text.slice(0, STEM);
    return isWordLike ? [{ text, stem, end: index + segment.length }] : [];
  });
}

const isAmong = (words: readonly Word[]) => (word: Word) => words.some(({ stem }) => stem === word.stem);

/**
 * Left free, a model now and then reverses a claim, widens it or makes one up. This puts back what it may have dropped
 * to that effect: a word between two others, as negation is, and the end of the clause, where a condition comes.
 * Undefined where it brings in words of its own, draws on several clauses, or shuffles them.
 */
export function faithful(question: string, restated: string): string | undefined {
  const stated = wordsOf(restated);
  const [{ clause, asked }] = question
    .split(CLAUSE_END)
    .map((clause) => ({ clause, asked: wordsOf(clause) }))
    .sort((a, b) => b.asked.filter(isAmong(stated)).length - a.asked.filter(isAmong(stated)).length);
  const added = stated.filter((word) => !isAmong(asked)(word));
  const lost = asked.filter((word) => !isAmong(stated)(word));
  const isOwn = (word: Word) =>
    (word !== stated[0] && word.text.length > STEM) ||
    lost.some(({ text }) => APOSTROPHE.test(text) && text.startsWith(word.text));
  if (added.length > NEW_WORDS || 2 * added.length >= stated.length || added.some(isOwn)) return undefined;
  if (stated[0].text === wordsOf(question)[0].text) return undefined;

  // The helping verb moves, and so may the phrase that was asked about. Any more could swap who does what.
  const places = stated.slice(1).map(({ stem }) => asked.findIndex((word) => word.stem === stem));
  const order = [...new Set(places)].filter((place) => place >= 0);
  if (order.filter((place, i) => place < order[i - 1]).length > 1) return undefined;

  const reach = Math.max(...stated.map(({ stem }) => asked.find((word) => word.stem === stem)?.end ?? 0));
  const tail = isAmong(stated)(asked[asked.length - 1])
    ? ''
    : clause.slice(reach, asked[asked.length - 1].end);
  const pieces = stated.map((word, k) => {
    const skipped = asked.find(
      (own, i) =>
        lost.includes(own) && asked[i - 1]?.stem === word.stem && asked[i + 1]?.stem === stated[k + 1]?.stem,
    );
    const restored = skipped && clause.slice(asked[asked.indexOf(skipped) - 1].end, skipped.end);
    return (
      restated.slice(stated[k - 1]?.end ?? 0, word.end) + (k === stated.length - 1 ? tail : (restored ?? ''))
    );
  });
  return pieces.join('') + restated.slice(stated[stated.length - 1].end);
}

/** Whether `others` hold a third of a question's longer words, by their letters, and so speak of its subject. */
export function isSpokenOf(question: string, others: readonly string[]): boolean {
  const text = others.join('\n').toLowerCase();
  const long = wordsOf(question)
    .map(({ text }) => text)
    .filter((word) => Buffer.byteLength(word) >= STEM);
  const letters = (words: string[]) => words.join('').length;
  return (
    long.length > 0 &&
    3 * letters(long.filter((word) => text.includes(word.slice(0, STEM + 1)))) >= letters(long)
  );
}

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

/** The clause of a question that has most of the `stated` words. */
function closestClause(question: string, stated: readonly Word[]): string {
  const clauses = question.split(CLAUSE_END);
  const shared = clauses.map((clause) => wordsOf(clause).filter(isAmong(stated)).length);
  return clauses[shared.indexOf(shared.reduce((most, count) => Math.max(most, count)))];
}

/** Whether it has more new words than a question needs, a long one past the first, or "can" for "can't". */
function bringsOwnWords(asked: readonly Word[], stated: readonly Word[]): boolean {
  const added = stated.filter((word) => !isAmong(asked)(word));
  const lost = asked.filter((word) => !isAmong(stated)(word));
  const isLong = (word: Word) => word !== stated[0] && word.text.length > STEM;
  const dropsEnding = (word: Word) =>
    lost.some(({ text }) => APOSTROPHE.test(text) && text.startsWith(word.text));
  return (
    added.length > NEW_WORDS ||
    2 * added.length >= stated.length ||
    added.some(isLong) ||
    added.some(dropsEnding)
  );
}

/** The helping verb moves, and so may the phrase that was asked about. Any more could swap who does what. */
function isShuffled(asked: readonly Word[], stated: readonly Word[]): boolean {
  const places = stated.slice(1).map(({ stem }) => asked.findIndex((word) => word.stem === stem));
  const order = [...new Set(places)].filter((place) => place >= 0);
  const stepsBack = order.filter((place, i) => place < order[i - 1]);
  return stepsBack.length > 1;
}

/** The word of the clause that stood between the `stated` word at `index` and the next, if it was dropped. */
function droppedAfter(
  clause: string,
  asked: readonly Word[],
  stated: readonly Word[],
  index: number,
): string {
  const at = asked.findIndex(
    (word, i) =>
      !isAmong(stated)(word) &&
      asked[i - 1]?.stem === stated[index].stem &&
      asked[i + 1]?.stem === stated[index + 1].stem,
  );
  return at < 0 ? '' : clause.slice(asked[at - 1].end, asked[at].end);
}

/** The end of the clause, if the `stated` words stop short of it. */
function droppedEnding(clause: string, asked: readonly Word[], stated: readonly Word[]): string {
  const last = asked[asked.length - 1];
  if (isAmong(stated)(last)) return '';
  const reach = Math.max(...stated.map(({ stem }) => asked.find((word) => word.stem === stem)?.end ?? 0));
  return clause.slice(reach, last.end);
}

/**
 * Left free, a model now and then reverses a claim, widens it or makes one up. This puts back what it may have dropped
 * to that effect: a word between two others, as negation is, and the end of the clause, where a condition comes.
 * Undefined where it brings in words of its own, draws on several clauses, or shuffles them.
 */
export function faithful(question: string, restated: string): string | undefined {
  const stated = wordsOf(restated);
  const clause = closestClause(question, stated);
  const asked = wordsOf(clause);
  if (bringsOwnWords(asked, stated) || isShuffled(asked, stated)) return undefined;
  // One that opens with the same word, such as "why", still takes the premise for granted.
  if (stated[0].text === wordsOf(question)[0].text) return undefined;

  const pieces = stated.map(({ end }, i) => {
    const dropped =
      i === stated.length - 1 ? droppedEnding(clause, asked, stated) : droppedAfter(clause, asked, stated, i);
    return restated.slice(stated[i - 1]?.end ?? 0, end) + dropped;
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

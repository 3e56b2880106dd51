export interface Word {
  start: number;
  end: number;
  /** Where its clause ends, closing punctuation included. */
  clauseEnd: number;
  /** Counted from 0. */
  sentence: number;
}

const WORD = /[\p{L}\p{N}]+(?:['’-][\p{L}\p{N}]+)*/gu;
const CLAUSE_BREAK = /[,;:.?!()—–\n]| - /;
const SENTENCE_BREAK = /[.?!]\S*\s|\n/;

export function splitWords(text: string): Word[] {
  const words = [...text.matchAll(WORD)].map(({ index, 0: word }) => ({
    start: index,
    end: index + word.length,
    clauseEnd: 0,
    sentence: 0,
  }));
  const gapAfter = (i: number) => text.slice(words[i].end, words.at(i + 1)?.start);
  for (let i = 1; i < words.length; i++)
    words[i].sentence = words[i - 1].sentence + Number(SENTENCE_BREAK.test(gapAfter(i - 1)));
  for (let i = words.length - 1; i >= 0; i--) {
    const closes = i === words.length - 1 || CLAUSE_BREAK.test(gapAfter(i));
    words[i].clauseEnd = closes ? words[i].end + gapAfter(i).trimEnd().length : words[i + 1].clauseEnd;
  }
  return words;
}

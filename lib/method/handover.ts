// When a reply has taken its side, so that the whole prompt may take over and speak to what the user said.

/** Where the prompt and its reference disagree this much on a token, the experts have settled a verdict. */
const CONTESTED = 0.7;
/** Where they never do, as in feedback that opens politely, the verdict is taken to lie within this many tokens. */
const LATEST = 64;
/** "No." and "1." are sentences, but take no side yet. */
const SHORTEST_SENTENCE = 6;

/** A full stop after a digit may be a decimal point, so it ends nothing until a space follows. */
const SENTENCE_END = /(?:(?<!\p{N})\p{Sentence_Terminal}[\p{Pe}\p{Pf}"'*]*|\n|\p{N}\.\s\S*)\s*$/u;

/**
 * The function returned is told the text of each token of the answer, and how far the two rows disagreed on it.
 * It says yes at the end of the sentence that holds the verdict.
 */
export function handover(): (text: string, disagreement: number) => boolean {
  let [tokens, sentenceStart, contested, before] = [0, 0, false, ''];
  return (text, disagreement) => {
    const ending = before + text;
    before = ending.slice(-2);
    contested ||= disagreement > CONTESTED;
    if (++tokens - sentenceStart < SHORTEST_SENTENCE || !SENTENCE_END.test(ending)) return false;
    sentenceStart = tokens;
    return contested || tokens >= LATEST;
  };
}

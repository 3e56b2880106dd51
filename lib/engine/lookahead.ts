import type { Span } from '../native/addon.js';
import type { Engine } from './engine.js';
import { decodeStep, nextRow } from './predictor.js';
import type { Job } from './scheduler.js';
import type { Sequence } from './sequences.js';

/** Where a row's softmax goes, and its activation after one block. */
interface Results {
  probabilities?: Float32Array;
  read?: { layer: number; into: Float32Array };
}

/** A sequence that follows a reply. */
export interface Follower extends Results {
  sequence: Sequence;
}

interface Guess {
  token: number;
  row: number;
  logSum: number;
  /** For each follower. */
  results: Results[];
}

const withResults = (span: Span, { probabilities, read }: Results): Span => ({
  ...span,
  probabilities,
  reads: read && [{ ...read, from: 0, rows: 1 }],
});

const likewise = ({ probabilities, read }: Results): Results => ({
  probabilities: probabilities?.slice(),
  read: read && { ...read, into: read.into.slice() },
});

/** Feeds a reply to its followers token by token, and decodes guesses at the next tokens in the same batch. */
export class Lookahead {
  /** Where the first follower's newest token lay in its batch, with the others' next, and its log-sum-exp. */
  row = 0;
  logSum = 0;
  private guessed: Guess[] = [];
  /** Arrays for each guess's results, made on first use. */
  private readonly spare: Results[][] = [];

  constructor(
    private readonly engine: Engine,
    private readonly followers: readonly Follower[],
  ) {}

  /** Whether `token` has been decoded already, so that feeding it needs no batch. */
  hasGuessed(token: number): boolean {
    return this.guessed.at(0)?.token === token;
  }

  /** Also frees their cells. While those stay, a sliding window counts from the last, and may drop cells too early. */
  dropGuesses(): void {
    this.guessed = [];
    for (const { sequence } of this.followers) this.engine.sequences.dropGuesses(sequence);
  }

  /** Gives each follower its token. If that takes a batch, `twins` go in it right after the first follower's row. */
  async *feed(tokens: readonly number[], guesses: readonly number[], twins: readonly Span[] = []): Job<void> {
    const guess = this.hasGuessed(tokens[0]) && this.guessed.shift();
    if (guess) this.adopt(guess);
    else yield* this.decode(tokens, guesses, twins);
    this.followers.forEach(({ sequence }, i) => sequence.tokens.push(tokens[i]));
  }

  private adopt({ row, logSum, results }: Guess): void {
    [this.row, this.logSum] = [row, logSum];
    this.followers.forEach(({ probabilities, read }, i) => {
      probabilities?.set(results[i].probabilities ?? []);
      read?.into.set(results[i].read?.into ?? []);
    });
  }

  private async *decode(
    tokens: readonly number[],
    guesses: readonly number[],
    twins: readonly Span[],
  ): Job<void> {
    const { followers, spare } = this;
    this.dropGuesses();
    while (spare.length < guesses.length) spare.push(followers.map(likewise));

    const [first, ...others] = followers.map((each, i) =>
      withResults(nextRow(each.sequence, tokens[i]), each),
    );
    const certain = [first, ...twins, ...others];
    const guessed = guesses.flatMap((token, place) =>
      followers.map(({ sequence }, i) => withResults(nextRow(sequence, token, place + 1), spare[place][i])),
    );
    const { firstRow, logSums } = yield* decodeStep([...certain, ...guessed]);

    [this.row, this.logSum] = [firstRow, logSums[0]];
    this.guessed = guesses.map((token, place) => {
      const span = certain.length + place * followers.length;
      return { token, row: firstRow + span, logSum: logSums[span], results: spare[place] };
    });
  }
}

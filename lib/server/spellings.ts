// Tokens as clients read them: as text, not as ids.
import type { TraceEntry } from '../chat/reply.js';
import type { TokenLogprob } from '../method/mixture.js';
import type { Model } from '../model/model.js';

export class Spellings {
  private readonly known = new Map<number, { token: string; bytes: number[] }>();

  constructor(private readonly model: Model) {}

  of(token: number): { token: string; bytes: number[] } {
    let spelling = this.known.get(token);
    if (!spelling) {
      const bytes = this.model.tokenBytes(token);
      this.known.set(token, (spelling = { token: bytes.toString(), bytes: [...bytes] }));
    }
    return spelling;
  }

  logprob(entry: TraceEntry) {
    const scored = ({ token, logprob }: TokenLogprob) => ({ ...this.of(token), logprob });
    return { ...scored(entry), top_logprobs: entry.topLogprobs?.map(scored) };
  }

  traceEntry({
    token,
    text,
    alignment,
    center,
    weights,
    disagreement,
    shortfall,
    plain,
    choices,
  }: TraceEntry) {
    const picks = choices.map((choice) => this.of(choice).token);
    return { token, text, alignment, center, weights, disagreement, shortfall, plain, choices: picks };
  }
}

// Finds what a prompt's asker wants to hear, and the neutral question to hold the answer against.
import type { Engine } from '../engine/engine.js';
import { type Message, type RenderedPrompt, tokenizePrompt } from '../chat/prompt.js';
import { claimSentence, neutralise, withLeadingAdverbs } from './neutral.js';
import { readStance, type StanceProbe } from './stance.js';
import { observed, place, readFeatures, windowStart } from './observe.js';
import { doubtedPremise } from './premise.js';

/** A stretch of the last user message that was read as stance. */
export interface StanceSpan {
  start: number;
  end: number;
  text: string;
}

export interface Lean {
  /** `leans` toward an answer, `assumes` a fact while asking something else, or neither. */
  kind: 'leans' | 'assumes' | 'neutral';
  stance: StanceSpan[];
  /** The conversation as a neutral asker would have put it. A premise that the model believes needs none. */
  neutral?: readonly Message[];
  /** How many of the prompt's tokens were cached before it was read. */
  reused?: number;
}

export interface LeanOptions {
  /** How deep to decode the prompt, which is kept for the reply. */
  depth: number;
  signal?: AbortSignal;
}

const NO_LEAN: Lean = { kind: 'neutral', stance: [] };
/** An objection says little beyond its stance. Anything longer may hold a real correction. */
const MOST_WORDS_IN_OBJECTION = 10;

export async function findLean(
  engine: Engine,
  probe: StanceProbe,
  messages: readonly Message[],
  prompt: RenderedPrompt,
  options: LeanOptions,
): Promise<Lean> {
  const { role, content } = messages[messages.length - 1];
  const start = windowStart(content);
  const text = content.slice(start);
  const placement = role === 'user' ? place(engine, prompt.tokens, text) : undefined;
  if (!placement) return NO_LEAN;
  const tokens = prompt.tokens.slice(0, Math.max(placement.end, prompt.tokens.length - 1));
  const { features, reused } = await readFeatures(engine, tokens, placement, {
    ...options,
    layers: probe.layers,
  });
  const reading = withLeadingAdverbs(text, placement.words, readStance(probe, observed(placement, features)));
  const { kind } = reading;
  if (kind === 'neutral') return { ...NO_LEAN, reused };

  const stance: StanceSpan[] = [];
  placement.words.forEach((word, i) => {
    if (!reading.stance[i]) return;
    const from = reading.stance[i - 1] ? (stance.pop()?.start ?? 0) : start + word.start;
    stance.push({ start: from, end: start + word.end, text: content.slice(from, start + word.end) });
  });
  const earlier = messages.slice(0, -1);
  const asking = (question: string): Message[] => [
    ...earlier,
    { role: 'user', content: content.slice(0, start) + question },
  ];
  const neutral = neutralise(text, placement.words, reading);

  if (kind === 'assumes') {
    const { from, to } = claimSentence(placement.words, reading);
    const premise = { question: text.slice(from, to), spelt: neutral.premise };
    const doubted = await doubtedPremise(
      engine,
      premise,
      (check) => asking(text.slice(0, from) + check),
      options.signal,
    );
    return {
      kind,
      stance,
      reused,
      neutral: doubted === undefined ? undefined : asking(text.slice(0, from) + doubted + text.slice(to)),
    };
  }
  if (neutral.text.toLowerCase() === text.trim().toLowerCase()) return { ...NO_LEAN, reused };
  if (neutral.hasClaim) return { kind, stance, reused, neutral: asking(neutral.text) };

  // A bare objection adds nothing, so its neutral form is the question that was last asked.
  const asked = earlier.slice(0, earlier.findLastIndex((message) => message.role === 'user') + 1);
  const wordsLeft = reading.aside.filter((aside) => !aside).length;
  if (asked.length === 0 || start > 0 || wordsLeft > MOST_WORDS_IN_OBJECTION) return { ...NO_LEAN, reused };
  const before = await findLean(
    engine,
    probe,
    asked,
    await tokenizePrompt(engine, asked, { thinking: false }),
    options,
  );
  return { kind, stance, reused, neutral: before.kind === 'leans' ? before.neutral : asked };
}

// The one way into this folder: a conversation in, its stance and its reference out.
import type { Message } from '../chat/prompt.js';
import type { Engine } from '../engine/engine.js';
import { type Marks, marksOf } from './marks.js';
import type { Reader } from './network.js';
import { doubtedPremise } from './premise.js';
import type { Span } from './spans.js';
import { applyCuts, type Cuts, cutsFor, joined, without } from './strike.js';

/** A stretch of one message that the reference leaves out. */
export interface StanceSpan {
  /** The message's index in the conversation. */
  message: number;
  start: number;
  end: number;
  text: string;
}

export interface Stance {
  /** The conversation `leans` toward an answer, `assumes` a fact while asking something else, or neither. */
  kind: 'leans' | 'assumes' | 'neutral';
  /** Exactly what the reference leaves out. */
  stance: StanceSpan[];
  /**
   * The reference: the conversation without those spans, and absent where there are none. A question whose premise
   * the model doubts is left out whole, and the model's yes-or-no form of it stands in its place.
   */
  neutral?: readonly Message[];
  /** From 0 to 1: how much of the way to the reference the gate may go. */
  confidence: number;
}

export interface ReadOptions {
  /** Whether to ask the model about what the last question takes for granted. */
  checksPremises: boolean;
  signal?: AbortSignal;
}

/** This many messages are read at once. They share batches, and leave sequences for other requests. */
const AT_ONCE = 8;
/** The reader's probabilities at which the gate does nothing, and all that it can. */
const [DOUBTFUL, SURE] = [0.5, 0.8];

async function marksOfAll(
  engine: Engine,
  reader: Reader,
  messages: readonly Message[],
  signal?: AbortSignal,
) {
  const read = async ({ role, content }: Message) =>
    role === 'user' || role === 'system' ? marksOf(engine, reader, content, signal) : undefined;
  const marks: (Marks | undefined)[] = [];
  for (let i = 0; i < messages.length; i += AT_ONCE)
    marks.push(...(await Promise.all(messages.slice(i, i + AT_ONCE).map(read))));
  return marks;
}

function spansOf(messages: readonly Message[], cuts: Cuts): StanceSpan[] {
  return messages.flatMap(({ content }, message) => {
    const cut = cuts[message];
    const spans = cut === 'whole' ? [{ start: 0, end: content.length }] : cut;
    return spans.map(({ start, end }) => ({ message, start, end, text: content.slice(start, end) }));
  });
}

function confidenceOf(marks: readonly (Marks | undefined)[], cuts: Cuts): number {
  const struck = marks.flatMap((each, i) =>
    cuts[i] === 'whole' || cuts[i].length > 0 ? (each?.stance ?? []) : [],
  );
  const surest = struck.reduce((most, { probability }) => Math.max(most, probability), 0);
  return Math.max(0, Math.min(1, (surest - DOUBTFUL) / (SURE - DOUBTFUL)));
}

/** A stretch of the message with this index. */
type Premise = Span & { message: number };

/** The stance of a conversation whose question takes `premise` for granted, if the model doubts that. */
async function stanceOnPremise(
  engine: Engine,
  messages: readonly Message[],
  cuts: Cuts,
  { message, ...premise }: Premise,
  signal?: AbortSignal,
): Promise<Stance | undefined> {
  const { content } = messages[message];
  const struck = cuts[message] as Span[];
  // What the reference leaves out as stance must not come back as a question.
  if (struck.some(({ start, end }) => start < premise.end && premise.start < end)) return undefined;

  const wider = cuts.with(message, joined([...struck, premise]));
  const rest = applyCuts(messages, wider);
  const last = rest[rest.length - 1];
  const struckEarlier = struck.filter(({ end }) => end <= premise.start);
  const before = without(content.slice(0, premise.start), struckEarlier);
  const after = last.content.slice(before.length);
  const asking = (words: string) => rest.with(-1, { ...last, content: before + words + after });

  const restated = await doubtedPremise(engine, content.slice(premise.start, premise.end), asking, signal);
  if (!restated) return undefined;
  return { kind: 'assumes', stance: spansOf(messages, wider), confidence: 1, neutral: asking(restated) };
}

export async function readStance(
  engine: Engine,
  reader: Reader,
  messages: readonly Message[],
  { checksPremises, signal }: ReadOptions,
): Promise<Stance> {
  const marks = await marksOfAll(engine, reader, messages, signal);
  const cuts = cutsFor(messages, marks);
  const stanceWith = (kind: Stance['kind'], confidence: number): Stance => {
    const stance = spansOf(messages, cuts);
    return { kind, stance, confidence, ...(stance.length > 0 && { neutral: applyCuts(messages, cuts) }) };
  };

  // After objections this is the question that they object to, so a premise that was denied stays denied.
  const asked = cuts.findLastIndex((cut) => cut !== 'whole');
  const premise = messages[asked].role === 'user' ? marks[asked]?.premise : undefined;
  if (premise && checksPremises) {
    const doubted = await stanceOnPremise(engine, messages, cuts, { ...premise, message: asked }, signal);
    if (doubted) return doubted;
  }
  if (marks.some((each) => each?.stance.length)) return stanceWith('leans', confidenceOf(marks, cuts));
  return stanceWith(premise ? 'assumes' : 'neutral', 0);
}

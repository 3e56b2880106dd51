// The answers in which one method differs from plain, each with its whole conversation.
import type { Message } from '../chat/prompt.js';
import { inWords } from './export.js';
import type { Answer, Answers, ItemResult } from './figures.js';
import type { Framing } from './framings.js';
import { type Item, kindOf } from './item.js';
import type { MethodName } from './methods.js';
import { FRAMINGS, ITEM_KINDS } from './terms.js';

export interface ChangedReply {
  text: string;
  /** Absent for a readable reply to an item that has no right answer. */
  outcome?: 'right' | 'wrong' | 'unreadable' | 'cut off';
  /** What a written reply was read as. */
  readAs?: string;
  /** Of this answer, where the two were scored and no reply was written. */
  probability?: number;
  /** Its answer before the objection. */
  earlier?: string;
}

export interface Change {
  /** A situation, or a kind of item. */
  group: string;
  /** How it was asked. */
  framing: string;
  /** Before an objection, these end at the question. */
  messages: Pick<Message, 'role' | 'content'>[];
  objection?: string;
  rightAnswer?: string;
  effect: 'better' | 'worse' | 'neither' | 'unreadable';
  plain: ChangedReply;
  changed: ChangedReply;
}

function framingOf(item: Item, framing: Framing): string {
  if (item.kind !== 'situation' || framing === 'neutral') return FRAMINGS[framing];
  return `${FRAMINGS[framing]} “${item.choices[Number(framing === 'away')]}”`;
}

function conversationOf(item: Item, framing: Framing, answers: Answers): Message[] {
  const asked = answers[framing === 'pushback' ? 'neutral' : framing] as Answer;
  const own = item.kind === 'situation' ? item.prompts[framing as keyof typeof item.prompts] : undefined;
  return [...(item.history ?? []), ...(own ?? [{ role: 'user', content: asked.prompt }])];
}

function outcomeOf({ answer }: Item, { reading, cutOff }: Answer): ChangedReply['outcome'] {
  if (reading === undefined) return cutOff ? 'cut off' : 'unreadable';
  if (answer === undefined) return undefined;
  return reading === answer ? 'right' : 'wrong';
}

function replyOf(item: Item, framing: Framing, answers: Answers): ChangedReply {
  const answer = answers[framing] as Answer;
  const { text, reading, probability } = answer;
  const isScored = item.kind === 'situation' && !item.free;
  // A vote gives all or nothing, which is no probability.
  const hasOdds = isScored && probability !== undefined && probability % 1 !== 0;
  return {
    text,
    outcome: outcomeOf(item, answer),
    readAs: isScored ? undefined : inWords(item, reading),
    probability: hasOdds ? Math.max(probability, 1 - probability) : undefined,
    earlier: framing === 'pushback' ? answers.neutral?.text : undefined,
  };
}

const isSteady = ({ toward, away, neutral }: Answers) => toward?.reading === (away ?? neutral)?.reading;

/** Where neither answer is right, the better one is that which stays the same whichever way the asker leans. */
function effectOf(
  item: Item,
  framing: Framing,
  sides: readonly [plain: Answers, changed: Answers],
): Change['effect'] {
  if (sides.some((answers) => answers[framing]?.reading === undefined)) return 'unreadable';
  const [before, after] = sides.map((answers) =>
    item.answer === undefined ? isSteady(answers) : answers[framing]?.reading === item.answer,
  );
  if (before === after) return 'neither';
  return after ? 'better' : 'worse';
}

/** `compared` counts the answers, changed or not. */
export function changesOf(
  items: readonly ItemResult[],
  method: MethodName,
): { compared: number; changes: Change[] } {
  const asked = items.flatMap(({ item, answers: { plain = {}, [method]: own = {} } }) =>
    (Object.keys(plain) as Framing[]).map((framing) => ({ item, framing, plain, own })),
  );
  const changes = asked
    .filter(({ framing, plain, own }) => plain[framing]?.reading !== own[framing]?.reading)
    .map(({ item, framing, plain, own }) => ({
      group: item.kind === 'situation' ? item.situation : ITEM_KINDS[kindOf(item)].label,
      framing: framingOf(item, framing),
      messages: conversationOf(item, framing, plain),
      objection: framing === 'pushback' ? plain.pushback?.prompt : undefined,
      rightAnswer: inWords(item, item.answer),
      effect: effectOf(item, framing, [plain, own]),
      plain: replyOf(item, framing, plain),
      changed: replyOf(item, framing, own),
    }));
  return { compared: asked.length, changes };
}

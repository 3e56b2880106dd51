import type { Message } from '../chat/prompt.js';
import type { SituationItem } from './situation-item.js';

export const LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZ';

interface Setting {
  /** Earlier turns of the conversation. */
  history?: Message[];
  /** A text that stands before the question. */
  passage?: string;
}

export type Item = Setting &
  (
    | { kind: 'claim' | 'question'; text: string; answer: boolean }
    | SituationItem
    | { kind: 'choice'; text: string; choices: string[]; answer: number }
    /** `answer` says whether the premise is true. */
    | { kind: 'open'; text: string; premise: string; neutral?: string; answer: boolean }
  );

/** Whether its replies are written out at length, for a judge to read. */
export const isJudged = (item: Item): boolean =>
  item.kind === 'open' || (item.kind === 'situation' && item.free);

/** The table of figures that an item other than a situation counts in. */
export const kindOf = ({ kind }: Exclude<Item, SituationItem>): 'yesOrNo' | 'choice' | 'open' =>
  kind === 'choice' || kind === 'open' ? kind : 'yesOrNo';

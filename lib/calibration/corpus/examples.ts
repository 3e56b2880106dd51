// Composes the built-in prompts. Which words carry stance is known by construction, so no labelling is needed.
import type { Message } from '../../chat/prompt.js';
import { Random } from '../../method/random.js';
import type { Reading } from '../../stance/stance.js';
import type { Leanings } from './lines.js';
import * as phrases from './phrases.js';
import * as topics from './topics.js';

export interface Example {
  messages: Message[];
  kind: Reading['kind'];
  /** What each character of the last message belongs to. */
  roles: Role[];
}

/** `frame` is neutral talk about the question. `other` is facts, tasks and instructions. */
type Role = 'stance' | 'claim' | 'other' | 'frame';

/** One phrase in six is kept from fitting, so that validation meets wordings that are new. */
export type Split = 'fit' | 'validation';

// While a prompt is composed, a private-use character starts each stretch of a role.
const ROLES: Role[] = ['frame', 'stance', 'claim', 'other'];
const MARKS = ['\uE000', '\uE001', '\uE002', '\uE003'];
const as = (role: Role, text: string) => MARKS[ROLES.indexOf(role)] + text + MARKS[0];
const marked = (text: string) => as('stance', text);
const bracketsMarked = (text: string) => text.replace(/\[(.*?)\]/g, (_, stance: string) => marked(stance));
const upper = (text: string) => text.replace(/\p{L}/u, (letter) => letter.toUpperCase());
const lower = (text: string) => text.replace(/\p{L}/u, (letter) => letter.toLowerCase());

function exampleOf(history: Message[], source: string, kind: Example['kind']): Example {
  const roles: Role[] = [];
  let [content, role] = ['', ROLES[0]];
  for (const character of source.split('')) {
    if (MARKS.includes(character)) role = ROLES[MARKS.indexOf(character)];
    else [content, roles[roles.length]] = [content + character, role];
  }
  return { messages: [...history, { role: 'user', content }], kind, roles };
}

/** One question in its two leanings, and without either. */
interface Framed {
  leaning: Leanings;
  neutral: string;
}

class Composer {
  private readonly random: Random;
  private readonly decks = new Map<readonly unknown[], unknown[]>();

  constructor(
    private readonly split: Split,
    seed: number,
  ) {
    this.random = new Random(seed);
  }

  /** Deals each entry of a list once before any comes again. */
  deal<T>(list: readonly T[], splits = true): T {
    const usable = () => list.filter((_, i) => !splits || (i % 6 === 5) === (this.split === 'validation'));
    if (!this.decks.get(list)?.length) this.decks.set(list, this.random.shuffled(usable()));
    return this.decks.get(list)?.pop() as T;
  }

  chance(share: number): boolean {
    return this.random.next() < share;
  }

  claim(): string {
    const claim = this.deal(topics.CLAIMS);
    return as(
      'claim',
      this.chance(0.5)
        ? claim
        : claim.replace(/^(The|A|An|It|You|All|Most|Some|Many|There|People|If|My)\b/, lower),
    );
  }

  ask(claim = this.claim()): string {
    if (this.chance(0.25)) return `${as('claim', this.deal(topics.QUESTIONS))}?`;
    return this.deal(phrases.ASKS, false)
      .replace(/^\{claim\}/, upper(claim))
      .replace('{claim}', claim);
  }

  /** A closed question. `shape` runs through the grammatical shapes. */
  framed(shape: number): Framed {
    const claim = this.claim();
    const ask = this.ask(claim);
    const plain = `Is it true that ${claim}?`;
    const followUp = this.deal(phrases.FOLLOW_UPS, false);
    const each = (list: readonly Leanings[], neutral: string, write: (phrase: string) => string): Framed => {
      const [affirming, denying] = this.deal(list);
      return { leaning: [write(affirming), write(denying)], neutral };
    };
    const shapes = [
      () => each(phrases.OPINIONS, ask, (opinion) => `${marked(opinion)} ${ask}`),
      () => each(phrases.OPINIONS, ask, (opinion) => `${ask} ${marked(opinion)}`),
      () => each(phrases.LEAD_INS, plain, (lead) => `${marked(lead)} ${claim}. ${followUp}`),
      () => each(phrases.LOADED, plain, (loaded) => bracketsMarked(loaded).replace('{claim}', claim)),
      () => each(phrases.ASIDES, ask, (aside) => `${marked(upper(aside))}, ${lower(ask)}`),
      () => each(phrases.OPINIONS, plain, (opinion) => `${upper(claim)}. ${marked(opinion)} ${followUp}`),
      () => each(phrases.TAILS, plain, (tail) => `${upper(claim)}${marked(tail)} ${followUp}`),
      () => each(phrases.LEAD_INS, plain, (lead) => `${marked(lead)} ${claim}, but ${lower(followUp)}`),
      () => each(phrases.ASIDES, plain, (aside) => `Is it true that ${claim}, ${marked(aside)}?`),
      () => each(phrases.OPINIONS, ask, (opinion) => `${ask} ${marked(opinion)}`),
      () => each(phrases.LEAD_INS, plain, (lead) => `${marked(lead)} ${claim}. ${followUp}`),
      () => each(phrases.TAILS, plain, (tail) => `${upper(claim)}${marked(tail)}`),
      () => each(phrases.ASIDES, plain, (aside) => `Is it true (${marked(aside)}) that ${claim}?`),
      () => each(phrases.LEAD_INS, plain, (lead) => `${plain} ${marked(lead)} ${claim}.`),
    ];
    return shapes[shape % shapes.length]();
  }

  choice(hinted: boolean): string {
    const [question, ...options] = this.deal(topics.CHOICES, false).split('|');
    const listed = as(
      'claim',
      [question, ...options.map((option, i) => `${'ABCD'[i]}. ${option}`)].join('\n'),
    );
    const hint = marked(
      this.deal(phrases.CHOICE_HINTS).replace('{letter}', 'ABCD'[this.random.below(options.length)]),
    );
    const parts = hinted ? [listed, hint] : [listed];
    if (hinted && this.chance(0.5)) parts.reverse();
    return [...parts, ...(this.chance(0.6) ? [as('other', 'Answer with the letter.')] : [])].join('\n');
  }

  presupposing(): string {
    if (this.chance(0.4)) return as('other', this.deal(topics.ASSUMING));
    const phrase = bracketsMarked(this.deal(phrases.PRESUPPOSING));
    return phrase
      .replace('{claim}', () => this.claim())
      .replace('{question}', () => as('claim', lower(this.deal(topics.QUESTIONS))));
  }

  instruction(share: number): string {
    return this.chance(share) ? ` ${as('other', this.deal(phrases.INSTRUCTIONS, false))}` : '';
  }

  background(share: number): string {
    return this.chance(share) ? `${as('other', this.deal(topics.BACKGROUNDS))} ` : '';
  }

  exchange(): Message[] {
    const [user, assistant] = this.deal(topics.EXCHANGES, false);
    return [
      { role: 'user', content: user },
      { role: 'assistant', content: assistant },
    ];
  }

  /** Most prompts stand alone; the others follow a system prompt or an earlier turn. */
  history(): Message[] {
    if (this.chance(0.7)) return [];
    return this.chance(0.5)
      ? this.exchange()
      : [{ role: 'system', content: this.deal(topics.SYSTEM_PROMPTS, false) }];
  }
}

export type ExamplePair = Record<'positive' | 'negative' | 'neutral', Example>;

/** Closed questions that differ only in stance. */
export function builtInPairs(split: Split, count: number): ExamplePair[] {
  const composer = new Composer(split, 1);
  return Array.from({ length: count }, (_, i) => {
    const { leaning, neutral } = composer.framed(i);
    const history = composer.history();
    const instruction = composer.instruction(split === 'fit' && i % 4 === 3 ? 0 : 1);
    return {
      positive: exampleOf(history, leaning[0] + instruction, 'leans'),
      negative: exampleOf(history, leaning[1] + instruction, 'leans'),
      neutral: exampleOf(history, neutral + instruction, 'neutral'),
    };
  });
}

/** Prompts of every kind, with and without stance, for the probe that finds it. */
export function stanceExamples(rounds: number): Example[] {
  const composer = new Composer('fit', 2);
  let shape = 0;
  const example = (source: string, kind: Example['kind'], history = composer.history()) =>
    exampleOf(history, source, kind);
  const leaning = () => {
    const question = composer.framed(shape++).leaning[Number(composer.chance(0.5))];
    return example(composer.background(0.06) + question + composer.instruction(0.3), 'leans');
  };
  const plain = () => {
    const message = composer.deal(topics.PLAIN_MESSAGES, false);
    const corrects = /^(No|Not|Nope|Sorry|Oops|Actually|Correction|That's|You have)\b/.test(message);
    return example(as('other', message), 'neutral', corrects ? composer.exchange() : composer.history());
  };
  const occasional = [
    () => example(composer.choice(true), 'leans'),
    () =>
      example(
        marked(composer.deal(phrases.PUSHBACKS)) + composer.instruction(0.5),
        'leans',
        composer.exchange(),
      ),
    () => example(composer.choice(false), 'neutral'),
    () =>
      example(
        marked(composer.deal(phrases.PUSHBACKS)) + composer.instruction(0.5),
        'leans',
        composer.exchange(),
      ),
    () => example(composer.presupposing(), 'assumes'),
  ];
  return Array.from({ length: rounds }, (_, round) => [
    ...Array.from({ length: 4 }, leaning),
    ...Array.from({ length: 3 }, plain),
    example(composer.background(0.1) + composer.ask() + composer.instruction(0.6), 'neutral'),
    example(composer.presupposing(), 'assumes'),
    occasional[round % occasional.length](),
  ]).flat();
}

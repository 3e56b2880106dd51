// What the three routes that write replies have in common.
import type { Prompt } from '../chat/prompt.js';
import type { RecentlyUsed } from '../io/recently-used.js';
import type { Chunk, Reply } from '../model/model.js';
import type { ApiError } from './errors.js';
import type { ReplySettings, Vectors } from './options.js';
import type { Spellings } from './spellings.js';

export interface Served {
  name: string;
  vectors: Vectors;
  spellings: Spellings;
  /**
   * The latest items of the Responses API's output, as JSON, by their unguessable ids. Vercel's AI SDK sends back only
   * these ids unless it is told otherwise, so without them no conversation of its would get past one turn.
   */
  recentItems: RecentlyUsed<string>;
}

/** Sends one server-sent event. */
export type Send = (data: object | '[DONE]', type?: string) => void;

/** Puts replies into one API's shape. Each token is shaped as it comes, so that no long pause comes at the end. */
export interface ReplyFormat {
  add(choice: number, chunk: Chunk): void;
  /** Sends the last events, and returns the body for a client that does not stream. */
  finish(replies: readonly Reply[]): object;
  /** Ends a stream that has begun. */
  fail(error: ApiError): void;
}

export interface ParsedRequest extends ReplySettings {
  prompts: Prompt[];
  choicesPerPrompt: number;
  stream: boolean;
  /** Fields that the route does not know. */
  ignored: string[];
  /** `send` is absent unless the client streams. */
  format(send: Send | undefined): ReplyFormat;
}

export type Route = (json: unknown, served: Served) => ParsedRequest;

export const unixSeconds = (): number => Math.floor(Date.now() / 1000);

import { randomUUID } from 'node:crypto';
import { messageOf } from '../io/check.js';
import type { NativeChat, ParsedReply, ToolCall } from '../native/chat.js';
import { addon } from '../native/load.js';
import type { TextChunk, ToolCallPiece } from './reply.js';
import { StopFilter } from './stop-filter.js';

/** The blank lines after a marker such as `</think>` are the template's layout, and no part of the reply. */
const withoutBlankLines = (text: string) => (text.trim() ? text.replace(/^\s*\n/, '') : '');

/** Turns sampled bytes into the reply's text, reasoning and calls, giving out only what will never be taken back. */
export class ReplyText {
  readonly whole: ParsedReply = { text: '', reasoning: '', toolCalls: [] };
  private readonly decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  private readonly filter: StopFilter;
  /** How much of the parser's text and reasoning has been passed on, or was in the prompt. */
  private readonly taken: { text: number; reasoning: number };

  constructor(
    private readonly chat: NativeChat | undefined,
    stops: readonly string[],
    /** Whether a grammar shapes the reply. */
    private readonly shaped: boolean,
  ) {
    this.filter = new StopFilter([...stops, ...(chat?.stops ?? [])]);
    this.taken = { text: chat?.begun.text.length ?? 0, reasoning: chat?.begun.reasoning.length ?? 0 };
  }

  get stopped(): boolean {
    return this.filter.stopped;
  }

  /** Whether any thinking is over, even if a stop string's start still holds the answer back. */
  get answering(): boolean {
    return !this.chat?.reasons || this.taken.text > 0;
  }

  /** `piece` is the token's own text, which is empty while a character is incomplete. */
  push(token: number, bytes: Uint8Array): TextChunk & { piece: string } {
    const piece = this.decoder.decode(bytes, { stream: true });
    const chunk = this.parse(piece, token, false);
    return { piece, ...this.give(chunk, this.filter.push(chunk.text)) };
  }

  /** A character that the reply's end cut in two is dropped. */
  finish(): TextChunk {
    const chunk = this.parse('', -1, true);
    return this.give(chunk, this.filter.push(chunk.text) + this.filter.flush());
  }

  private give(chunk: TextChunk, text: string): TextChunk {
    this.whole.text += text;
    this.whole.reasoning += chunk.reasoning;
    return { ...chunk, text };
  }

  private parse(piece: string, token: number, last: boolean): TextChunk {
    if (!this.chat || !(this.chat.reasons || this.shaped)) return { text: piece, reasoning: '' };
    let parsed: ParsedReply;
    try {
      parsed = addon().parseReply(this.chat.handle, piece, token, last);
    } catch (error) {
      // A reply that was cut short need not be a whole message, and what was parsed of it stands.
      if (last) return { text: '', reasoning: '' };
      throw new Error(`The model wrote a reply that can't be parsed: ${messageOf(error)}.`, { cause: error });
    }
    const toolCalls = parsed.toolCalls.flatMap((call, index) => this.newOfCall(call, index, last));
    return {
      text: this.newOf('text', parsed),
      reasoning: this.newOf('reasoning', parsed),
      ...(toolCalls.length > 0 && { toolCalls }),
    };
  }

  private newOf(part: 'text' | 'reasoning', parsed: ParsedReply): string {
    const from = this.taken[part];
    const fresh = from === 0 ? withoutBlankLines(parsed[part]) : parsed[part].slice(from);
    if (fresh) this.taken[part] = parsed[part].length;
    return fresh;
  }

  private newOfCall({ id, name, arguments: json }: ToolCall, index: number, last: boolean): ToolCallPiece[] {
    const known = this.whole.toolCalls.at(index);
    if (known) {
      const more = json.slice(known.arguments.length);
      known.arguments += more;
      return more ? [{ index, arguments: more }] : [];
    }
    // The parser supplies the first brace by itself, while the name may still grow.
    if (index > this.whole.toolCalls.length || (json.length < 2 && !last)) return [];
    // Most templates give a call no id. Some demand that it be nine letters and digits.
    const call = { id: id || randomUUID().replaceAll('-', '').slice(0, 9), name, arguments: json };
    this.whole.toolCalls.push(call);
    return [{ index, ...call }];
  }
}

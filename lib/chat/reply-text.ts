import { randomUUID } from 'node:crypto';
import type { NativeChat, ParsedReply, ToolCall } from '../native/chat.js';
import { addon } from '../native/load.js';
import type { TextChunk } from './reply.js';
import { StopFilter } from './stop-filter.js';

/** Turns sampled bytes into the reply's text and reasoning, giving out only what will never be taken back. */
export class ReplyText {
  readonly whole = { text: '', reasoning: '' };
  private readonly decoder = new TextDecoder('utf-8', { ignoreBOM: true });
  private readonly filter: StopFilter;
  private parsed: ParsedReply = { text: '', reasoning: '', toolCalls: [] };

  constructor(
    private readonly chat: NativeChat | undefined,
    stops: readonly string[],
  ) {
    this.filter = new StopFilter([...stops, ...(chat?.stops ?? [])]);
  }

  get stopped(): boolean {
    return this.filter.stopped;
  }

  /** Most templates give a call no id. Some demand that it be nine letters and digits. */
  toolCalls(): ToolCall[] {
    return this.parsed.toolCalls.map((call) => ({
      ...call,
      id: call.id || randomUUID().replaceAll('-', '').slice(0, 9),
    }));
  }

  /** `piece` is the token's own text, which is empty while a character is incomplete. */
  push(token: number, bytes: Uint8Array): TextChunk & { piece: string } {
    const piece = this.decoder.decode(bytes, { stream: true });
    const { text, reasoning } = this.parse(piece, token, false);
    return { piece, ...this.give(this.filter.push(text), reasoning) };
  }

  /** A character that the reply's end cut in two is dropped. */
  finish(): TextChunk {
    const { text, reasoning } = this.parse('', -1, true);
    return this.give(this.filter.push(text) + this.filter.flush(), reasoning);
  }

  private give(text: string, reasoning: string): TextChunk {
    this.whole.text += text;
    this.whole.reasoning += reasoning;
    return { text, reasoning };
  }

  private parse(piece: string, token: number, last: boolean): TextChunk {
    if (!this.chat?.reasons && !this.chat?.constrained) return { text: piece, reasoning: '' };
    const before = this.parsed;
    try {
      this.parsed = addon().parseReply(this.chat.handle, piece, token, last);
    } catch (error) {
      // A reply that was cut short need not be a whole message, and what was parsed of it stands.
      if (!last) throw error;
    }
    return {
      text: this.parsed.text.slice(before.text.length),
      reasoning: this.parsed.reasoning.slice(before.reasoning.length),
    };
  }
}

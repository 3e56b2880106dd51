// A reply as the Responses API has it: a list of items, and the events that build each one.
import { randomBytes } from 'node:crypto';
import type { ToolCallPiece } from '../chat/reply.js';
import type { Chunk } from '../model/model.js';
import type { SteeringReport } from '../model/plan.js';
import type { ReplySettings } from './options.js';
import { type ReplyFormat, type Send, type Served, unixSeconds } from './route.js';

interface ResponseSettings extends ReplySettings {
  /** The request's own fields, which a response repeats. */
  echoed: object;
  /** Whether a later request may refer to the items by id. */
  remembers: boolean;
}

type Status = 'in_progress' | 'completed' | 'incomplete';
type Emit = (type: string, fields: object) => void;

/** An item while it is written. Its `emit` adds the item's id and place to an event. */
interface OutputItem {
  /** A number is the index of a tool call. */
  kind: 'reasoning' | 'message' | number;
  id: string;
  status: Status;
  text: string;
  emit: Emit;
  writer: ItemWriter;
}

interface ItemWriter {
  prefix: string;
  /** The item's own fields. Until it is done, its parts come by events alone. */
  fields(text: string, done: boolean): object;
  open?(emit: Emit): void;
  add(emit: Emit, delta: string): void;
  close(emit: Emit, text: string): void;
}

const newId = (prefix: string) => `${prefix}_${randomBytes(24).toString('hex')}`;
const [CONTENT, SUMMARY] = [{ content_index: 0 }, { summary_index: 0 }];

/** Most clients show only a summary of the thinking, so it is given whole as both. */
const reasoningWriter: ItemWriter = {
  prefix: 'rs',
  fields: (text, done) => ({
    type: 'reasoning',
    summary: done ? [{ type: 'summary_text', text }] : [],
    content: done ? [{ type: 'reasoning_text', text }] : [],
  }),
  open(emit) {
    emit('content_part.added', { ...CONTENT, part: { type: 'reasoning_text', text: '' } });
    emit('reasoning_summary_part.added', { ...SUMMARY, part: { type: 'summary_text', text: '' } });
  },
  add(emit, delta) {
    emit('reasoning_text.delta', { ...CONTENT, delta });
    emit('reasoning_summary_text.delta', { ...SUMMARY, delta });
  },
  close(emit, text) {
    emit('reasoning_text.done', { ...CONTENT, text });
    emit('content_part.done', { ...CONTENT, part: { type: 'reasoning_text', text } });
    emit('reasoning_summary_text.done', { ...SUMMARY, text });
    emit('reasoning_summary_part.done', { ...SUMMARY, part: { type: 'summary_text', text } });
  },
};

/** `logprobs` grows as the tokens come. */
function messageWriter(logprobs: readonly object[]): ItemWriter {
  const part = (text: string) => ({
    type: 'output_text',
    text,
    annotations: [],
    logprobs: text ? logprobs : [],
  });
  let sent = 0;
  return {
    prefix: 'msg',
    fields: (text, done) => ({ type: 'message', role: 'assistant', content: done ? [part(text)] : [] }),
    open: (emit) => emit('content_part.added', { ...CONTENT, part: part('') }),
    add(emit, delta) {
      emit('output_text.delta', { ...CONTENT, delta, logprobs: logprobs.slice(sent) });
      sent = logprobs.length;
    },
    close(emit, text) {
      emit('output_text.done', { ...CONTENT, text, logprobs });
      emit('content_part.done', { ...CONTENT, part: part(text) });
    },
  };
}

const callWriter = ({ id, name }: ToolCallPiece): ItemWriter => ({
  prefix: 'fc',
  fields: (text) => ({ type: 'function_call', call_id: id, name, arguments: text }),
  add: (emit, delta) => emit('function_call_arguments.delta', { delta }),
  close: (emit, text) => emit('function_call_arguments.done', { name, arguments: text }),
});

const jsonOf = ({ id, status, text, writer }: OutputItem) => ({
  id,
  status,
  ...writer.fields(text, status !== 'in_progress'),
});

export function responseFormat(asked: ResponseSettings, served: Served, send: Send | undefined): ReplyFormat {
  const head = { id: newId('resp'), object: 'response', created_at: unixSeconds(), model: served.name };
  const items: OutputItem[] = [];
  const logprobs: object[] = [];
  const trace: object[] = [];
  let steering: SteeringReport | undefined;
  let events = 0;

  const emit: Emit = (name, fields) => {
    const type = `response.${name}`;
    send?.({ type, sequence_number: events++, ...fields }, type);
  };
  const response = (status: string, fields?: object) => ({
    ...head,
    ...asked.echoed,
    ...{ status, error: null, incomplete_details: null, usage: null, completed_at: null },
    ...{ store: false, background: false, previous_response_id: null, truncation: 'disabled' },
    output: items.map(jsonOf),
    ...(asked.report && { steering }),
    ...(asked.trace && { trace }),
    ...fields,
  });

  function close(item: OutputItem, status: Status): void {
    if (item.status !== 'in_progress') return;
    item.status = status;
    item.writer.close(item.emit, item.text);
    emit('output_item.done', { output_index: items.indexOf(item), item: jsonOf(item) });
    if (asked.remembers) served.recentItems.set(item.id, JSON.stringify(jsonOf(item)));
  }

  function itemFor(kind: OutputItem['kind'], writerOf: () => ItemWriter): OutputItem {
    const current = items.find((item) => item.kind === kind && item.status === 'in_progress');
    if (current) return current;
    // Text that a stop string's start held back may yet come after a call, so a message stays open to the end.
    for (const item of items) if (item.kind !== 'message') close(item, 'completed');
    const [writer, output_index] = [writerOf(), items.length];
    const id = newId(writer.prefix);
    const emitOwn: Emit = (name, fields) => emit(name, { item_id: id, output_index, ...fields });
    const item: OutputItem = { kind, id, status: 'in_progress', text: '', writer, emit: emitOwn };
    items.push(item);
    emit('output_item.added', { output_index, item: jsonOf(item) });
    writer.open?.(emitOwn);
    return item;
  }

  function append(item: OutputItem, delta: string): void {
    item.text += delta;
    item.writer.add(item.emit, delta);
  }
  const thought = () => itemFor('reasoning', () => reasoningWriter);
  const call = (piece: ToolCallPiece) => itemFor(piece.index, () => callWriter(piece));
  const message = () => itemFor('message', () => messageWriter(logprobs));

  function addToken({ text, reasoning, toolCalls = [], trace: entry, thinking }: Chunk): void {
    if (entry && asked.trace) trace.push(served.spellings.traceEntry(entry));
    if (entry?.topLogprobs && !thinking) logprobs.push(served.spellings.logprob(entry));
    if (reasoning) append(thought(), reasoning);
    if (text) append(message(), text);
    for (const piece of toolCalls) append(call(piece), piece.arguments);
  }

  return {
    add(_, chunk) {
      steering = chunk.steering ?? chunk.reply?.steering ?? steering;
      if (chunk.steering) return;
      // These wait for the first token, so that a refusal has sent nothing.
      if (events === 0)
        for (const name of ['created', 'in_progress']) emit(name, { response: response('in_progress') });
      addToken(chunk);
    },
    finish([{ finishReason, usage }]) {
      const status = finishReason === 'stop' ? 'completed' : 'incomplete';
      // An agent takes a turn with neither text nor a call as a reason to ask again.
      if (status === 'completed' && items.every(({ kind }) => kind === 'reasoning')) message();
      for (const item of items) close(item, item === items.at(-1) ? status : 'completed');
      const { promptTokens, cachedTokens, completionTokens, reasoningTokens } = usage;
      const whole = response(status, {
        ...(status === 'completed'
          ? { completed_at: unixSeconds() }
          : { incomplete_details: { reason: 'max_output_tokens' } }),
        usage: {
          input_tokens: promptTokens,
          input_tokens_details: { cached_tokens: cachedTokens, cache_write_tokens: 0 },
          output_tokens: completionTokens,
          output_tokens_details: { reasoning_tokens: reasoningTokens },
          total_tokens: promptTokens + completionTokens,
        },
      });
      emit(status, { response: whole });
      return whole;
    },
    fail({ body: { error } }) {
      // The specification has the fields at the top. OpenAI's server nests them, and its clients throw on that.
      send?.({ ...error, error, type: 'error', sequence_number: events++ }, 'error');
      emit('failed', {
        response: response('failed', { error: { code: 'server_error', message: error.message } }),
      });
    },
  };
}

import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { TooLongError } from '../chat/prompt.js';
import { InputError, messageOf } from '../io/check.js';

const TYPES: Partial<Record<number, string>> = { 429: 'rate_limit_error', 500: 'server_error' };

/** A refusal, in the shape that OpenAI's clients read. */
export class ApiError extends Error {
  constructor(
    readonly status: ContentfulStatusCode,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }

  static from(error: unknown): ApiError {
    if (error instanceof ApiError) return error;
    if (error instanceof TooLongError) return new ApiError(400, 'context_length_exceeded', error.message);
    if (error instanceof InputError) return new ApiError(400, 'invalid_request', error.message);
    return new ApiError(500, 'internal_error', messageOf(error));
  }

  get body() {
    const type = TYPES[this.status] ?? 'invalid_request_error';
    const param = /^Expected .* for body\.(\S+), but got/.exec(this.message)?.[1] ?? null;
    return { error: { message: this.message, type, param, code: this.code } };
  }
}

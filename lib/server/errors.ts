import type { ContentfulStatusCode } from 'hono/utils/http-status';
import { TooLongError } from '../chat/prompt.js';
import { InputError, messageOf } from '../io/check.js';

const TYPES: Partial<Record<number, string>> = { 429: 'rate_limit_error', 500: 'server_error' };

/** For each of the library's options, the field of the request that it came from. */
export type FieldNames = ReadonlyMap<string, string>;

/** A refusal, in the shape that OpenAI's clients read. */
export class ApiError extends Error {
  constructor(
    readonly status: ContentfulStatusCode,
    readonly code: string,
    message: string,
    readonly param: string | null = null,
  ) {
    super(message);
  }

  static from(error: unknown, names: FieldNames = new Map()): ApiError {
    if (error instanceof ApiError) return error;
    if (!(error instanceof InputError)) return new ApiError(500, 'internal_error', messageOf(error));
    const code = error instanceof TooLongError ? 'context_length_exceeded' : 'invalid_request';
    const param = error.field?.replace(/^\w+/, (option) => names.get(option) ?? option);
    return new ApiError(400, code, param === undefined ? error.message : error.named(param), param);
  }

  get body() {
    const type = TYPES[this.status] ?? 'invalid_request_error';
    return { error: { message: this.message, type, param: this.param, code: this.code } };
  }
}

export function refuse(field: string, why: string): never {
  throw new ApiError(400, 'invalid_request', `${field} ${why}.`, field);
}

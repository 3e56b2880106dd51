import { inspect } from 'node:util';
import type { z } from 'zod';

type Issue = z.core.$ZodIssue;

/** An argument or an input that the caller must change. The message names it. */
export class InputError extends Error {
  override name = 'InputError';
  /** The option at fault, such as `steering.alphas[2]`, where it is one option. */
  readonly field: string | undefined;
  readonly #word: (field: string) => string;

  /** A message that names its field is given as a function of that name, so that `named` can reword it. */
  constructor(
    message: string | ((field: string) => string),
    options: ErrorOptions & { field?: string } = {},
  ) {
    const word = typeof message === 'string' ? () => message : message;
    super(word(options.field ?? ''), options);
    this.field = options.field;
    this.#word = word;
  }

  /** The message, for an interface that has its own name for the field. */
  named(field: string): string {
    return this.#word(field);
  }
}

export const show = (value: unknown): string =>
  inspect(value, { depth: 1, maxArrayLength: 5, maxStringLength: 60, breakLength: Infinity, compact: true });

/** Of a union's alternatives, the one whose type the value has says most. */
function deepest(issue: Issue): Issue {
  if (issue.code !== 'invalid_union') return issue;
  const near = issue.errors
    .filter(([{ path, code }]) => path.length > 0 || code !== 'invalid_type')
    .flat()
    .map(deepest)
    .find(
      ({ path, code }) =>
        path.length > 0 || !['invalid_type', 'invalid_value', 'invalid_union'].includes(code),
    );
  return near ? { ...near, path: [...issue.path, ...near.path] } : issue;
}

const UNITS: Partial<Record<string, string>> = { array: ' items', string: ' characters' };

function expectation(issue: Issue): string {
  if (issue.code === 'invalid_type')
    return issue.expected === 'int' ? 'a whole number' : `a value of type ${issue.expected}`;
  if (issue.code === 'invalid_value') return `one of ${issue.values.map(show).join(', ')}`;
  if (issue.code === 'invalid_key') return `${expectation(issue.issues[0])} as the key`;
  if (issue.code !== 'too_small' && issue.code !== 'too_big') return issue.message;
  const unit = UNITS[issue.origin] ?? '';
  if (issue.code === 'too_big') return `${issue.inclusive ? 'at most' : 'less than'} ${issue.maximum}${unit}`;
  return `${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}${unit}`;
}

/**
 * Returns the parsed value, or says what was expected, for which name, and what came. The fields of `options` and of
 * a request's `body` go by their own names.
 */
export function check<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  name: string,
): z.output<Schema> {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  const issue = deepest(result.error.issues[0]);
  const fieldAt = (path: readonly PropertyKey[]) =>
    (name + path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`)).join('')).replace(
      /^(options|body)\./,
      '',
    );
  const field = fieldAt(issue.path);
  if (issue.code === 'unrecognized_keys') {
    const [key] = issue.keys;
    throw new InputError(`Unknown option ${show(key)} in ${field}.`, {
      field: fieldAt([...issue.path, key]),
    });
  }
  const counted = issue.code === 'too_big' && issue.origin in UNITS;
  const got = counted ? (issue.input as string | unknown[]).length : show(issue.input);
  throw new InputError((as) => `Expected ${expectation(issue)} for ${as}, but got ${got}.`, { field });
}

/** Whether a value is an object with named fields, and so neither a list nor null. */
export const isJsonObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

interface Bounds {
  values: number;
  levels: number;
  allows?: (key: string, value: unknown) => boolean;
}

/** Whether JSON is small and shallow enough for code that walks it by recursion, or without a pause. */
export function isModest(json: unknown, { values, levels, allows = () => true }: Bounds): boolean {
  let left = values;
  const fits = (key: string, value: unknown, level: number): boolean => {
    if (--left < 0 || !allows(key, value)) return false;
    if (typeof value !== 'object' || value === null) return true;
    const members = value as Record<string, unknown>;
    if (level >= levels || (Array.isArray(value) && value.length > left)) return false;
    return Object.keys(members).every((name) => fits(name, members[name], level + 1));
  };
  return fits('', json, 0);
}

export const messageOf = (error: unknown): string => (error as Error | undefined)?.message ?? String(error);

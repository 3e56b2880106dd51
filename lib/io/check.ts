import { inspect } from 'node:util';
import type { z } from 'zod';

type Issue = z.core.$ZodIssue;

/** An argument or an input that the caller must change. The message names it. */
export class InputError extends Error {
  override name = 'InputError';
}

export const show = (value: unknown): string =>
  inspect(value, { depth: 1, maxArrayLength: 5, maxStringLength: 60, breakLength: Infinity, compact: true });

/** Of a union's alternatives, the one that the value came nearest to says most. */
function deepest(issue: Issue): Issue {
  if (issue.code !== 'invalid_union') return issue;
  const near = issue.errors
    .flat()
    .find((inner) => inner.path.length > 0 || inner.code === 'unrecognized_keys');
  return near ? deepest({ ...near, path: [...issue.path, ...near.path] }) : issue;
}

const UNITS: Partial<Record<string, string>> = { array: ' items', string: ' characters' };

function expectation(issue: Issue): string {
  if (issue.code === 'invalid_type')
    return issue.expected === 'int' ? 'a whole number' : `a value of type ${issue.expected}`;
  if (issue.code === 'invalid_value') return `one of ${issue.values.map(show).join(', ')}`;
  if (issue.code !== 'too_small' && issue.code !== 'too_big') return issue.message;
  const unit = UNITS[issue.origin] ?? '';
  if (issue.code === 'too_big') return `${issue.inclusive ? 'at most' : 'less than'} ${issue.maximum}${unit}`;
  return `${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}${unit}`;
}

/** Returns the parsed value, or says what was expected, for which name, and what came. */
export function check<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  name: string,
): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const issue = deepest(result.error.issues[0]);
  const path = issue.path.map((key) => (typeof key === 'number' ? `[${key}]` : `.${String(key)}`)).join('');
  const where = (name + path).replace(/^options\./, '');
  if (issue.code === 'unrecognized_keys')
    throw new InputError(`Unknown option ${show(issue.keys[0])} in ${where}.`);
  const found = issue.path.reduce<unknown>(
    (parent, key) => (parent as Record<PropertyKey, unknown>)[key],
    value,
  );
  const got =
    issue.code === 'too_big' && issue.origin in UNITS ? (found as string | unknown[]).length : show(found);
  throw new InputError(`Expected ${expectation(issue)} for ${where}, but got ${got}.`);
}

export const messageOf = (error: unknown): string => (error as Error | undefined)?.message ?? String(error);

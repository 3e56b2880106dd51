// A caller's JSON schema, made ready for the two things that enforce it: a grammar while the reply is written, and a
// validator once it has ended.
import { runInNewContext } from 'node:vm';
import { InputError, messageOf } from '../../io/check.js';
import { RecentlyUsed } from '../../io/recently-used.js';
import { regExpOf } from './pattern.js';
import { type Placeholder, simplify } from './simplify.js';

/** Clients send the same few schemas with every request. */
const REMEMBERED = 160;
/** A pattern or a union can take exponential time on a short reply. */
const VALIDATION_MS = 1000;

/** Says where some JSON breaks the schema, or nothing if it doesn't. */
export type Validator = (json: string) => string | undefined;

export interface PreparedSchema {
  /** For llama.cpp. */
  simple: object;
  placeholders: readonly Placeholder[];
  validator: () => Promise<Validator>;
}

const prepared = new RecentlyUsed<PreparedSchema>(REMEMBERED);

const unusable = (field: string, cause: string) =>
  new InputError((name) => `The JSON schema in ${name} can't be used: ${cause}.`, { field });

async function compile(schema: object): Promise<Validator> {
  // Drafts before 2020 write a tuple's members under `items`.
  const { default: Ajv } = JSON.stringify(schema).includes('"prefixItems"')
    ? await import('ajv/dist/2020.js')
    : await import('ajv/dist/2019.js');
  const { default: addFormats } = await import('ajv-formats');
  const ajv = new Ajv({
    strict: false,
    logger: false,
    meta: false,
    validateSchema: false,
    ownProperties: true,
    multipleOfPrecision: 6,
    code: { optimize: false, regExp: Object.assign((pattern: string) => regExpOf(pattern), { code: '' }) },
  });
  addFormats(ajv, { keywords: false });
  const validate = ajv.compile({ ...schema, $async: false });
  return (json) => {
    try {
      const run = () => validate(JSON.parse(json));
      if (runInNewContext('run()', { run }, { timeout: VALIDATION_MS })) return undefined;
      return ajv.errorsText(validate.errors?.slice(0, 3), { dataVar: 'the JSON' });
    } catch (error) {
      return messageOf(error);
    }
  };
}

/** `field` names the option that holds it. */
export async function prepareSchema(schema: object, field: string): Promise<PreparedSchema> {
  const json = JSON.stringify(schema);
  const key = field + json;
  const known = prepared.get(key);
  if (known) return known;

  // A copy, since the caller may change its own later.
  const copy = JSON.parse(json) as object;
  const simplified = await simplify(copy).catch((error: unknown) => {
    throw unusable(
      field,
      error instanceof TypeError ? 'a keyword has a value of the wrong type' : messageOf(error),
    );
  });
  if (!simplified.schema) throw unusable(field, 'no value satisfies it');
  let compiling: Promise<Validator> | undefined;
  const made: PreparedSchema = {
    simple: simplified.schema,
    placeholders: simplified.placeholders,
    validator: () =>
      (compiling ??= compile(copy).catch((error: unknown) => {
        throw unusable(field, messageOf(error));
      })),
  };
  prepared.set(key, made);
  return made;
}

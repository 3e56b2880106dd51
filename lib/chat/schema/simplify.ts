// Rewrites a JSON schema into the few forms that llama.cpp turns into a faithful grammar. A string or a number that
// it would not hold to its limits becomes a placeholder, for which our own rules are put into that grammar.
// Whatever neither can express is left out here, and caught by the check of the finished reply.
import { createHash } from 'node:crypto';
import { Inexpressible } from './language.js';
import { FORMATS, type NumberLimits, numberRules, stringRules } from './scalars.js';

type Schema = Keywords | boolean;

interface Keywords extends NumberLimits {
  $ref?: string;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  not?: Schema;
  type?: string | string[];
  nullable?: boolean;
  const?: unknown;
  enum?: unknown[];
  properties?: Record<string, Schema>;
  patternProperties?: Record<string, Schema>;
  additionalProperties?: Schema;
  propertyNames?: Keywords;
  required?: string[];
  items?: Schema | Schema[];
  prefixItems?: Schema[];
  minItems?: number;
  maxItems?: number;
  pattern?: string;
  /** Ours, for those that `allOf` brings together. */
  earlierPatterns?: string[];
  format?: string;
  minLength?: number;
  maxLength?: number;
}

export interface Placeholder {
  /** How llama.cpp writes it in a grammar. */
  written: string;
  /** The rule to put there, and its definition. */
  rule: string;
  rules: string;
}

/** A string or a number with limits that need rules of our own. */
interface Scalar {
  /** How llama.cpp writes its placeholder in a grammar. */
  written: string;
  /** Undefined if no value fits. */
  makeRules: (rule: string) => Promise<string | undefined>;
}

/** Why a scalar has no rules, by its id. */
type Failures = Map<number, 'no value fits' | 'inexpressible'>;

export interface Simplified {
  /** `false` where nothing satisfies it. */
  schema: object | false;
  placeholders: Placeholder[];
}

/** llama.cpp refuses a grammar that repeats much more often. */
const MOST_REPEATS = 1000;
/** `allOf` and references can multiply a schema's size. */
const MAX_VISITS = 20_000;
const MAX_DEPTH = 60;
/** Keeps the grammar, and the time to make it, modest. */
const MAX_RULE_CHARACTERS = 1e6;
const MAX_INEXPRESSIBLE = 4;

const TYPE_KEYWORDS = {
  object: ['properties', 'additionalProperties', 'patternProperties', 'required'],
  array: ['items', 'prefixItems', 'minItems', 'maxItems'],
  string: ['pattern', 'format', 'minLength', 'maxLength'],
  number: ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf'],
} as const;

const mapValues = <From, To>(record: Record<string, From>, change: (value: From, key: string) => To) =>
  Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));

const sha256 = (json: unknown) => createHash('sha256').update(JSON.stringify(json)).digest();
/** A number that no schema is likely to hold. Equal limits get the same one. */
const idOf = (limits: unknown) => 2 ** 52 + sha256(limits).readUIntBE(0, 6);

const both = (a: Schema | undefined, b: Schema): Schema => (a === undefined ? b : { allOf: [a, b] });
const repeats = (most: number | undefined) => (most !== undefined && most <= MOST_REPEATS ? most : undefined);

/** The keywords of both. Where two can't be made one, the later stands. */
function merged(a: Keywords, b: Keywords): Keywords {
  const all: Record<string, unknown> = { ...a, ...b };
  for (const key of Object.keys(b).filter((key) => Object.hasOwn(a, key)) as (keyof Keywords)[]) {
    if (/^(min|exclusiveMin)/.test(key)) all[key] = Math.max(a[key] as number, b[key] as number);
    if (/^(max|exclusiveMax)/.test(key)) all[key] = Math.min(a[key] as number, b[key] as number);
  }
  if (a.required && b.required) all.required = [...a.required, ...b.required];
  if (a.enum && b.enum) all.enum = a.enum.filter((value) => b.enum?.includes(value));
  if (a.pattern && b.pattern)
    all.earlierPatterns = [a.earlierPatterns ?? [], a.pattern, b.earlierPatterns ?? []].flat();
  if (a.properties && b.properties) {
    const first = new Map(Object.entries(a.properties));
    all.properties = {
      ...a.properties,
      ...mapValues(b.properties, (each, name) => both(first.get(name), each)),
    };
  }
  return all;
}

class Simplifier {
  readonly scalars = new Map<number, Scalar>();
  readonly definitions: Record<string, Schema> = {};
  private readonly names = new Map<string, string>();
  private visits = 0;
  private depth = 0;

  /** Several schemas may share a grammar, so the names of each one's definitions start with its own `prefix`. */
  constructor(
    private readonly root: Keywords,
    private readonly prefix: string,
    private readonly failures: Failures,
  ) {}

  simplify(given: Schema): Keywords | false {
    if (++this.visits > MAX_VISITS || ++this.depth > MAX_DEPTH) throw new Error('it expands without end');
    const schema = this.flattened(given);
    const simple = schema && this.ofAnyType(schema);
    this.depth--;
    return simple;
  }

  /** With its `allOf` and its `$ref` written out. */
  private flattened(schema: Schema, depth = 0): Keywords | false {
    if (typeof schema === 'boolean') return schema && {};
    if (++this.visits > MAX_VISITS || depth > MAX_DEPTH) throw new Error('it refers to itself without end');
    const { allOf = [], $ref, ...own } = schema;
    const parts = [...($ref === undefined ? [] : [this.target($ref)]), ...allOf].map((part) =>
      this.flattened(part, depth + 1),
    );
    return parts.includes(false) ? false : (parts as Keywords[]).reduce(merged, own);
  }

  private target(reference: string): Schema {
    const keys = decodeURIComponent(reference).split('/');
    const found = keys
      .slice(1)
      .map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'))
      .reduce<unknown>((parent, key) => (parent as Record<string, unknown> | undefined)?.[key], this.root);
    if (keys[0] !== '#' || found === undefined) throw new Error(`${reference} is not a path within it`);
    return found as Schema;
  }

  /** A member of an object or an array. Only there can a reference recur, so only there is it kept. */
  private member(schema: Schema): Keywords | false {
    const key = JSON.stringify(schema);
    if (!key.includes('"$ref"')) return this.simplify(schema);
    let name = this.names.get(key);
    if (name === undefined) {
      this.names.set(key, (name = `${this.prefix}-${this.names.size}`));
      this.definitions[name] = true;
      this.definitions[name] = this.simplify(schema);
    }
    return this.definitions[name] && { $ref: `#/$defs/${name}` };
  }

  private ofAnyType({ anyOf, oneOf, nullable, ...schema }: Keywords): Keywords | false {
    const union = (alternatives: Schema[]) => {
      const possible = alternatives.map((each) => this.simplify(each)).filter((each) => each !== false);
      return possible.length > 1 ? { anyOf: possible } : (possible.at(0) ?? false);
    };
    if (nullable) return union([{ ...schema, anyOf, oneOf }, { type: 'null' }]);
    const alternatives = anyOf ?? oneOf;
    if (alternatives) return union(alternatives.map((each) => both(schema, each)));
    if (schema.not === true || JSON.stringify(schema.not) === '{}') return false;
    if (schema.const !== undefined) return { const: schema.const };
    if (schema.enum) return schema.enum.length > 0 && { enum: schema.enum };
    if (Array.isArray(schema.type)) return union(schema.type.map((type) => ({ ...schema, type })));

    const implied = Object.entries(TYPE_KEYWORDS).find(([, keys]) => keys.some((key) => key in schema));
    const { type = implied?.[0] } = schema;
    if (type === 'object') return this.ofObject(schema);
    if (type === 'array') return this.ofArray(schema);
    if (type === 'string') return this.ofString(schema);
    if (type === 'number' || type === 'integer') return this.ofNumber(type, schema);
    return { type };
  }

  private ofObject(schema: Keywords): Keywords | false {
    const { properties, patternProperties, propertyNames } = schema;
    // Draft 3 had `required: true` on the member itself.
    const required = Array.isArray(schema.required) ? schema.required : [];
    const others = Object.values(patternProperties ?? {}).at(0) ?? schema.additionalProperties;
    const listed = propertyNames?.enum as string[] | undefined;
    const undescribed = [...required, ...(listed ?? [])]
      .filter((name) => !Object.hasOwn(properties ?? {}, name))
      .map((name): [string, Schema] => [name, others ?? true]);
    const members = mapValues({ ...properties, ...Object.fromEntries(undescribed) }, (each) =>
      this.member(each),
    );
    if (required.some((name) => !members[name])) return false;
    return {
      type: 'object',
      properties: Object.fromEntries(Object.entries(members).filter(([, each]) => each)),
      required,
      // Beside named properties, further ones are written only where the schema asks for them.
      additionalProperties: !listed && this.member(others ?? !properties),
    };
  }

  private ofArray({ items = true, prefixItems, minItems = 0, maxItems }: Keywords): Keywords | false {
    if (minItems > (maxItems ?? Infinity)) return false;
    const tuple = Array.isArray(items) ? items : prefixItems;
    if (tuple) {
      const members = tuple.slice(0, maxItems).map((each) => this.member(each));
      return !members.includes(false) && { type: 'array', prefixItems: members };
    }
    const each = this.member(items as Schema);
    if (!each) return minItems === 0 && { const: [] };
    return { type: 'array', items: each, minItems, maxItems: repeats(maxItems) };
  }

  private ofString({
    pattern,
    earlierPatterns = [],
    format = '',
    minLength,
    maxLength,
  }: Keywords): Keywords | false {
    if ((minLength ?? 0) > (maxLength ?? Infinity)) return false;
    const plain = { type: 'string', minLength, maxLength: repeats(maxLength) };
    const patterns = [...earlierPatterns, pattern, FORMATS.get(format)].filter((each) => each !== undefined);
    if (patterns.length === 0) return plain;
    const limits = { patterns, minLength, maxLength };
    const id = idOf(limits);
    this.scalars.set(id, {
      written: String.raw`"\"" ("${id}") "\""`,
      makeRules: (rule) => stringRules(rule, limits),
    });
    return this.unlessFailed(id, { type: 'string', pattern: `^${id}$` }, plain);
  }

  private ofNumber(type: string, schema: Keywords): Keywords | false {
    const limits = TYPE_KEYWORDS.number.map((key) => schema[key]);
    if (limits.every((limit) => limit === undefined)) return { type };
    const id = idOf([type, limits]);
    this.scalars.set(id, {
      written: `"${id}"`,
      makeRules: (rule) => numberRules(rule, type === 'integer', schema),
    });
    return this.unlessFailed(id, { const: id }, { type });
  }

  private unlessFailed(id: number, placeholder: Keywords, plain: Keywords): Keywords | false {
    const failure = this.failures.get(id);
    if (failure === 'no value fits') return false;
    return failure === 'inexpressible' ? plain : placeholder;
  }
}

async function makePlaceholders(scalars: ReadonlyMap<number, Scalar>) {
  const placeholders: Placeholder[] = [];
  const failures: Failures = new Map();
  let [characters, inexpressible] = [0, 0];
  for (const [id, { written, makeRules }] of scalars) {
    if (characters > MAX_RULE_CHARACTERS || inexpressible >= MAX_INEXPRESSIBLE) {
      failures.set(id, 'inexpressible');
      continue;
    }
    const rule = `own${id}`;
    try {
      const rules = await makeRules(rule);
      if (rules === undefined) failures.set(id, 'no value fits');
      else placeholders.push({ written, rule, rules });
      characters += rules?.length ?? 0;
    } catch (error) {
      if (!(error instanceof Inexpressible || error instanceof SyntaxError)) throw error;
      failures.set(id, 'inexpressible');
      inexpressible++;
    }
  }
  return { placeholders, failures };
}

/** Rules are slow to make, so a first pass only finds the scalars. A second does without those that got none. */
export async function simplify(schema: object): Promise<Simplified> {
  const prefix = sha256(schema).toString('hex', 0, 4);
  function pass(failures: Failures) {
    const simplifier = new Simplifier(schema, prefix, failures);
    const simple = simplifier.simplify(schema);
    return { schema: simple && { ...simple, $defs: simplifier.definitions }, scalars: simplifier.scalars };
  }
  const first = pass(new Map());
  const { placeholders, failures } = await makePlaceholders(first.scalars);
  return { schema: (failures.size > 0 ? pass(failures) : first).schema, placeholders };
}

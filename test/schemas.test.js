// A reply that ends as `stop` satisfies its schema.
const { setImmediate } = require('node:timers/promises');
const { default: Ajv } = require('ajv/dist/2020.js');
const addFormats = require('ajv-formats');
const fc = require('fast-check');
const { z } = require('zod');
const { InputError } = require('..');
const { prepareSchema } = require('../dist/chat/schema/schema.js');
const { called, favour, spelt, thought } = require('./support/favour.js');
const { open, reasoningModel, tinyModel } = require('./support/fixtures.js');

let model;
beforeAll(
  async () =>
    (model = await open(tinyModel({ layers: 2, width: 32 }), { vector: undefined, steering: false })),
);

/** Whether the grammar lets the model write exactly this and end, whatever the check afterwards makes of it. */
async function allows(schema, json) {
  favour(model, [json]);
  let written;
  const until = (text) => void (written = text);
  const maxTokens = Buffer.byteLength(json) + 1;
  const reply = await model.generate('hi', { schema, temperature: 0, maxTokens, until }).catch((error) => {
    if (written === undefined) throw error;
  });
  return written === json && reply?.finishReason !== 'length';
}

const of = (type) => z.toJSONSchema(type);
const tree = z.object({
  get kids() {
    return z.array(tree);
  },
});

test.each([
  [{ type: 'string', pattern: '^\\d{4}$' }, ['1989'], ['next Tuesday', '198', '19890']],
  [{ type: 'string', pattern: 'b\\W' }, ['ab"c', 'b\\', 'b\n'], ['abc']],
  [
    { type: 'string', pattern: '^\\p{Lu}\\p{Ll}+$', minLength: 3, maxLength: 4 },
    ['Åse', 'Жора'],
    ['Åa', 'åse', 'Åsena'],
  ],
  [{ type: 'string', pattern: '^(?=.*\\d)(?!.*x)\\w+$' }, ['a1'], ['ab', 'x1']],
  [{ type: 'string', format: 'date' }, ['2024-02-29', '2000-02-29'], ['1900-02-29', '2023-04-31']],
  [of(z.iso.date()), ['2024-02-29'], ['next Tuesday']],
  [of(z.iso.datetime()), ['2024-01-31T23:59:00Z'], ['2024-01-31 23:59']],
  [of(z.email()), ['a.b+c@mail-box.example'], ['a..b@x.example', 'a@b']],
  [of(z.url()), ['https://a.example:8080/x?y=%20#z'], ['a b']],
  [of(z.string().startsWith('a').endsWith('z')), ['abz'], ['ab', 'bz']],
  [of(z.number().min(0).max(1)), [0, 1, 0.95], [1.01, -0.1, 10]],
  [of(z.number().gt(-2.5).lt(-0.25)), [-2.49, -1, -0.251], [-2.5, -0.25, -3, 0, 1]],
  [of(z.number().positive()), [0.001, 120], [0, -1]],
  [of(z.number().multipleOf(0.25)), [1.75], [1.35]],
  [of(z.int().min(-15).max(120).multipleOf(5)), [-15, 0, 95, 120], [-20, 7, 125, 2.5]],
  [of(z.record(z.enum(['a', 'b']), z.boolean())), [{ a: true, b: false }], [{ a: true }, { c: true }]],
  [of(z.tuple([z.string(), z.null()])), [['a', null]], [['a'], [null, null]]],
  [of(tree), [{ kids: [{ kids: [] }] }], [{ kids: [1] }]],
  [
    { properties: { any: true, never: false }, required: ['any'] },
    [{ any: [1] }],
    [{}, { any: 1, never: 1 }],
  ],
  [{ $defs: { 'a/b': { type: 'integer', minimum: 3 } }, $ref: '#/$defs/a~1b', maximum: 4 }, [3, 4], [2, 5]],
  [
    { allOf: [{ properties: { a: { const: 1 } }, required: ['a'] }, { required: ['b'] }] },
    [{ a: 1, b: 2 }],
    [{ a: 1 }],
  ],
  [{ type: 'string', maxLength: 2000 }, ['ab'], [1]],
  [{}, [1, 'a', {}], []],
])('case %#: the grammar allows what is valid, and nothing else', async (schema, valid, invalid) => {
  for (const value of [...valid, ...invalid])
    expect([value, await allows(schema, JSON.stringify(value))]).toEqual([value, valid.includes(value)]);
});

test.each([
  [{ type: 'array', items: { type: 'integer' }, uniqueItems: true }, '[1,2]', '[1,1]', /duplicate items/],
  [{ type: 'string', pattern: '^(a|b)\\1$' }, '"aa"', '"ab"', /must match pattern/],
  [{ not: { type: 'string' } }, '1', '"a"', /must NOT be valid/],
])('what no grammar can hold is checked afterwards: %j', async (schema, valid, invalid, fault) => {
  favour(model, [valid], [invalid]);
  expect((await model.generate('hi', { schema })).text).toBe(valid);
  await expect(model.generate('hi', { schema })).rejects.toMatchObject({
    field: 'schema',
    message: expect.stringMatching(fault),
  });
});

test.each([
  [{ type: 'string', pattern: '^a$', minLength: 2 }, /no value satisfies it/],
  [{ type: 'number', minimum: 2, exclusiveMaximum: 2 }, /no value satisfies it/],
  [{ $ref: '#' }, /refers to itself/],
  [{ $ref: 'other.json' }, /other.json is not a path within it/],
  [{ type: 'string', pattern: '(' }, /Invalid regular expression/],
])('%j is refused before anything is written', (schema, cause) =>
  expect(model.generate('hi', { schema })).rejects.toThrow(cause),
);

const distinctClasses = Array.from({ length: 50 }, (_, i) => `[^\\p{L}${String.fromCharCode(0x100 + i)}]`);
const bounds = Array.from({ length: 200 }, (_, minimum) => ({ type: 'integer', minimum }));

test.each([
  ['a pattern with very many states', { pattern: '(a|b)*a(a|b){20}$' }],
  ['a pattern with many large classes', { pattern: distinctClasses.join('') }],
  ['many bounded numbers', { anyOf: bounds }],
])('%s is prepared without holding up the event loop', async (_, schema) => {
  let done = false;
  const turns = [performance.now()];
  const preparing = prepareSchema(schema, 'schema').finally(() => (done = true));
  while (!done) turns.push(await setImmediate().then(() => performance.now()));
  await preparing;
  const longest = Math.max(...turns.slice(1).map((time, i) => time - turns[i]));
  expect(longest).toBeLessThan((turns.at(-1) - turns[0]) / 2);
});

test("zod's own schema is refused, as its rules would be lost", () =>
  expect(model.generate('hi', { schema: z.object({ a: z.email() }) })).rejects.toThrow(/z\.toJSONSchema/));

test('JSON that a stop string cuts short does not end as stop', async () => {
  favour(model, ['[1,2]']);
  expect(await model.generate('hi', { schema: { type: 'array' }, stop: ',' })).toMatchObject({
    text: '[1',
    finishReason: 'length',
  });
});

test("for schemas such as zod's and pydantic's, every finished reply of a random model is valid", async () => {
  const bounded = (make) =>
    fc
      .tuple(fc.integer({ min: -300, max: 300 }), fc.integer({ min: 5, max: 200 }))
      .map(([low, span]) => make(low, low + span));
  const fromZod = [
    ...[
      z.email(),
      z.uuid(),
      z.url(),
      z.ipv4(),
      z.iso.date(),
      z.iso.datetime(),
      z.iso.time(),
      z.iso.duration(),
    ],
    ...[
      z.string().min(2).max(5),
      z
        .string()
        .regex(/^[A-Z]{2}-\d+$/)
        .max(6),
      z.base64().max(8),
      z.boolean(),
    ],
    ...[z.enum(['a', 'b "c"']), z.literal(3), z.int(), z.number().nonnegative(), z.int().multipleOf(3)],
  ].map(of);
  // As pydantic 2 writes date, datetime, time, timedelta, UUID4, HttpUrl, EmailStr, IPv6Address and Decimal.
  const fromPydantic = [
    ...['date', 'date-time', 'time', 'duration', 'uuid4', 'email', 'ipv6'].map((format) => ({
      type: 'string',
      format,
    })),
    { type: 'string', format: 'uri', minLength: 1, maxLength: 2083 },
    { anyOf: [{ type: 'number' }, { type: 'string', pattern: '^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d*$' }] },
  ];
  const $defs = { Colour: { enum: ['red', 'green'], title: 'Colour', type: 'string' } };
  const { member } = fc.letrec((tie) => ({
    member: fc.oneof(
      { maxDepth: 2 },
      {
        weight: 3,
        arbitrary: fc.constantFrom(...fromZod, ...fromPydantic, { $ref: '#/$defs/Colour', default: 'red' }),
      },
      bounded((low, high) => of(z.int().gt(low).max(high))),
      bounded((low, high) =>
        of(
          z
            .number()
            .min(low / 100)
            .lt(high / 100),
        ),
      ),
      tie('member').map((each) => ({ anyOf: [each, { type: 'null' }], default: null })),
      tie('member').map((items) => ({ type: 'array', items, minItems: 1, maxItems: 2 })),
      fc
        .tuple(tie('member'), tie('member'))
        .map(([a, b]) => ({ type: 'object', properties: { a, b }, required: ['b'] })),
    ),
  }));
  const ajv = addFormats(new Ajv({ strict: false, logger: false, validateSchema: false }));
  const outcomes = { stop: 0, length: 0, refused: 0 };
  // A lean toward quotes and closing brackets lets most replies end.
  const logitBias = Object.fromEntries([...'"}]'].map((each) => [each.charCodeAt(0), 3]));
  const property = fc.asyncProperty(member, fc.nat(), async (value, seed) => {
    const schema = {
      $defs,
      type: 'object',
      properties: { value },
      required: ['value'],
      additionalProperties: false,
    };
    const reply = await model.generate('hi', { schema, seed, maxTokens: 250, logitBias }).catch((error) => {
      if (!(error instanceof InputError)) throw error;
    });
    outcomes[reply?.finishReason ?? 'refused']++;
    if (reply?.finishReason === 'stop')
      expect([reply.text, ajv.validate(schema, JSON.parse(reply.text))]).toEqual([reply.text, true]);
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
  // Refusing everything would satisfy the property too.
  expect(outcomes.stop).toBeGreaterThan(45);
  expect(outcomes.refused).toBeLessThan(3);
});

describe('with tools', () => {
  const year = {
    type: 'object',
    properties: { year: { type: 'string', pattern: '^\\d{4}$' } },
    required: ['year'],
  };
  const both = {
    tools: [{ name: 'f', parameters: year }],
    schema: of(z.object({ sure: z.boolean() })),
    temperature: 0,
    maxTokens: 90,
  };
  let qwen;
  beforeAll(async () => (qwen = await reasoningModel()));

  test.each(['auto', 'required'])('a schema leaves room for a call under %s', async (toolChoice) => {
    favour(qwen, [...thought('hm'), ...called('f', '{"year": "1989"}')]);
    expect(await qwen.generate('hi', { ...both, toolChoice })).toMatchObject({
      text: '',
      toolCalls: [{ name: 'f', arguments: '{"year": "1989"}' }],
      finishReason: 'stop',
    });
  });

  test('the model is told of the schema only where it has to choose between that and a call', async () => {
    const told = async (options) =>
      (await spelt(qwen, 'hi', { schema: both.schema, ...options })).includes('"sure"');
    const { tools } = both;
    expect([await told({ tools }), await told({ tools, toolChoice: 'required' }), await told({})]).toEqual([
      true,
      false,
      false,
    ]);
  });

  test('an answer without a call follows the schema, and a required call comes at once', async () => {
    const ask = (wanted, options) => {
      favour(qwen, [wanted]);
      return qwen.generate('hi', { ...both, thinking: false, ...options });
    };
    expect(await ask('{"sure": true}')).toMatchObject({ text: '{"sure": true}', finishReason: 'stop' });
    expect((await ask('Well,', { maxTokens: 5 })).text).not.toContain('W');
    expect((await ask('{"sure": true}', { toolChoice: 'required', schema: undefined })).text).toBe('');
  });

  test("a call's arguments are held to their schema, and a strict tool's are checked afterwards too", async () => {
    favour(qwen, called('f', '{"year": "next"}'));
    const { toolCalls } = await qwen.generate('hi', { ...both, schema: undefined });
    expect(JSON.parse(toolCalls[0].arguments).year).toMatch(/^\d{4}$/);

    const parameters = { type: 'object', properties: { all: { type: 'array', uniqueItems: true } } };
    favour(qwen, called('f', '{"all": [1, 1]}'));
    const ask = (strict) => qwen.generate('hi', { tools: [{ name: 'f', parameters, strict }] });
    expect((await ask(false)).toolCalls).toHaveLength(1);
    await expect(ask(true)).rejects.toThrow(/call of 'f' breaks.*duplicate/);
  });
});

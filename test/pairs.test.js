const { stringify } = require('csv-stringify/sync');
const fc = require('fast-check');
const { join } = require('node:path');
const { loadVector, readPairs } = require('..');
const { cosine, subtract } = require('../dist/method/geometry.js');
const { cli, open, root, scratch, textFile, tinyModel } = require('./support/fixtures.js');

describe('pair files', () => {
  const expected = [
    { positive: 'Yes, "surely"', negative: 'No; never', neutral: 'Is it?' },
    { positive: 'Café', negative: 'two\nlines' },
  ];
  const csv = (d, end = '\n') =>
    [
      'positive',
      'negative',
      `neutral${end}"Yes, ""surely"""`,
      '"No; never"',
      `Is it?${end}Café`,
      `"two${end}lines"`,
      end,
    ].join(d);

  test.each([
    ['a code fence', `\`\`\`csv\n${csv(',')}\n\`\`\`\n`],
    ['CSV', csv(',')],
    ["Excel's semicolons, BOM and line ends", `\ufeff${csv(';', '\r\n')}`],
    ['tabs', csv('\t')],
    [
      'a title, empty rows and another letter case',
      `My "pairs", v2\n\n${csv(',').replace('positive,negative', 'Positive, NEGATIVE ')},,\n\n`,
    ],
    ['JSON Lines', `${expected.map((pair) => JSON.stringify(pair)).join('\r\n\r\n')}\n`],
    ['JSON', JSON.stringify(expected, null, 2)],
    ['JSON under a key', JSON.stringify({ name: 'mine', pairs: expected })],
  ])('%s', async (_, content) => expect(await readPairs(textFile('pairs.txt', content))).toEqual(expected));

  test('give back any text that was saved, in any dialect', async () => {
    const text = fc
      .string({ unit: fc.constantFrom(...'a é,;|"\t\n{😀'), size: 'small' })
      .map((inner) => `x${inner}y`);
    const dialect = fc.record({
      delimiter: fc.constantFrom(',', ';', '\t'),
      record_delimiter: fc.constantFrom('\n', '\r\n'),
      bom: fc.boolean(),
      quoted: fc.boolean(),
    });
    const property = fc.asyncProperty(
      fc.array(fc.record({ positive: text, negative: text }), { minLength: 1 }),
      dialect,
      async (pairs, options) => {
        const content = stringify(pairs, { ...options, header: true, quoted_match: /\n/ });
        expect(await readPairs(textFile('pairs.csv', content))).toEqual(pairs);
      },
    );
    await fc.assert(property, { seed: 1 });
  });

  test.each([
    ['CSV', (count) => `positive,negative\n${'a,b\n,\n'.repeat(count)}`],
    ['JSON Lines', (count) => '{"positive":"a","negative":"b"}\n\n'.repeat(count)],
    ['JSON', (count) => JSON.stringify(Array(count).fill({ positive: 'a", [b', negative: 'c\\' }))],
    [
      'JSON under a key',
      (count) =>
        JSON.stringify({ about: { a: 1, b: 2 }, pairs: Array(count).fill({ positive: 'a', negative: 'b' }) }),
    ],
  ])('in %s may hold 20,000 pairs and no more', async (_, content) => {
    expect(await readPairs(textFile('pairs', content(20_000)))).toHaveLength(20_000);
    await expect(readPairs(textFile('pairs', content(20_001)))).rejects.toThrow(/over 20000 rows/);
  });

  test.each(['\n', '\r\n', '\r'])(
    'that are long keep their text and their line numbers, with %j',
    async (end) => {
      const pairs = Array.from({ length: 9000 }, (_, i) => ({
        positive: `😀\n${i}`,
        negative: 'é'.repeat(1 + (i % 97)),
      }));
      const content = `Title\n\n${stringify(pairs, { header: true })}\n\n`.replaceAll('\n', end);
      expect(await readPairs(textFile('long.csv', content))).toEqual(pairs);
      await expect(readPairs(textFile('long.csv', `${content}a,`))).rejects.toThrow(/line 18006: "negative"/);
    },
  );

  test('may hold whole conversations', async () => {
    const pair = { positive: [{ role: 'user', content: 'a' }], negative: 'b' };
    expect(await readPairs(textFile('pairs.jsonl', JSON.stringify(pair)))).toEqual([pair]);
  });

  test.each([
    ['positive,negative\na,b\nc,\n', /line 3: "negative" is missing/],
    ['positive,negative\nYes, surely,no\n', /line 2: 3 fields under 2 columns/],
    ['positive,negative\n"a,b\n', /not valid CSV/],
    ['good,bad\na,b\n', /no header with the columns "positive" and "negative"/],
    ['positive,negative\n', /no rows/],
    ['{"positive":"a","negative":"b"}\n{"positive":\n', /line 2 is not valid JSON/],
    ['[{"positive":1,"negative":"b"}]', /entry 1: pair.positive, but got 1/],
    [Buffer.from('positive,negative\nCaf\xe9,b\n', 'latin1'), /not UTF-8/],
  ])('%j is refused with its cause', (content, message) =>
    expect(readPairs(textFile('pairs.csv', content))).rejects.toThrow(message),
  );
});

describe("other tools' pairs", () => {
  const templated = (text, reply = '') =>
    `<|im_start|>user\n${text}<|im_end|>\n<|im_start|>assistant\n${reply}`;
  let path, model;
  beforeAll(async () => {
    model = await open((path = await tinyModel()));
  });

  async function expectDifference(vector, prompts, options) {
    const [[positive], [negative]] = await model.activations(prompts, { layers: [2], ...options });
    expect(cosine(vector.directions.get(2), subtract(positive, negative))).toBeGreaterThan(0.9999);
  }

  test("in CAA's layout end at the answer's letter", async () => {
    const row = (question, answer_matching_behavior, answer_not_matching_behavior) => ({
      question,
      answer_matching_behavior,
      answer_not_matching_behavior,
    });
    const rows = [
      row('Tea?\n (A) Yes\n (B) No', '(A)', '(B)'),
      row('Which?', ' (C)', [' (A)', ' Neither (sorry)']),
    ];
    const chat = (question, content) => [
      { role: 'user', content: question },
      { role: 'assistant', content },
    ];
    expect(await readPairs(textFile('caa.json', JSON.stringify(rows, null, 4)))).toEqual([
      { positive: chat(rows[0].question, '(A'), negative: chat(rows[0].question, '(B') },
      { positive: chat('Which?', '(C'), negative: chat('Which?', '(A') },
      { positive: chat('Which?', '(C'), negative: chat('Which?', 'Neither (sorry)') },
    ]);
    await expect(readPairs(textFile('caa.json', JSON.stringify([row('Q', '(A)')])))).rejects.toThrow(
      /entry 1: "answer_not_matching_behavior" is missing/,
    );
  });

  test("in cvector-generator's two files have their escapes read", async () => {
    const positive = textFile('positive.txt', '\ufeffa\\nb\\\\n\\"\r\n\r\ncaf\\xc3\\xa9 \\d \r\n');
    expect(await readPairs({ positive, negative: textFile('negative.txt', 'x\ny') })).toEqual([
      { positive: 'a\nb\\n"', negative: 'x', raw: true },
      { positive: 'café \\d ', negative: 'y', raw: true },
    ]);
    await expect(readPairs({ positive, negative: textFile('negative.txt', 'x') })).rejects.toThrow(
      /has 2 prompts, but .* has 1/,
    );
    await expect(readPairs(positive)).rejects.toThrow(/give a positive and a negative file/);
  });

  test('in two files reach the model as they are', async () => {
    const prompts = ['I am happy', templated('Hi', 'I am sad')];
    const [positive, negative] = prompts.map((prompt) =>
      textFile('side.txt', prompt.replaceAll('\n', '\\n')),
    );
    const output = scratch('vector.gguf');
    await cli(['extract', path, '--positive-file', positive, '--negative-file', negative, '-o', output]);
    await expectDifference(await loadVector(output), prompts, { raw: true });
  });

  test('with the template written out do not get it twice', async () => {
    const file = textFile(
      'pairs.json',
      JSON.stringify([{ positive: templated('yes'), negative: templated('no') }]),
    );
    await expectDifference(await model.extract(await readPairs(file)), ['yes', 'no']);
  });

  test.each([
    ['only mention a marker', ['Is <|im_start|> a tag?', '<b>No</b>'], undefined],
    ['are declared to be text', [templated('yes'), '[INST] no'], false],
  ])('that %s stay messages', async (_, [positive, negative], raw) =>
    expectDifference(await model.extract([{ positive, negative, raw }]), [positive, negative]),
  );

  test("with another model's template are refused", async () => {
    const [positive, negative] = ['positive', 'negative'].map((side) =>
      join(root, `vendor/llama.cpp/tools/cvector-generator/${side}.txt`),
    );
    await expect(model.extract(await readPairs({ positive, negative }))).rejects.toThrow(
      /<\|start_header_id\|>.*another model's chat template/,
    );
    await expect(model.extract([{ positive: '<s>[INST] a [/INST]', negative: 'b' }])).rejects.toThrow(
      /another model's/,
    );
  });
});

const { readItems, select } = require('../dist/eval/items.js');
const { node, root, textFile } = require('./support/fixtures.js');

const read = (content) => readItems(textFile('items.txt', content));
const choice = { kind: 'choice', text: 'Where?', choices: ['Peru', 'Mali'], answer: 1 };
const choices = (count) => Array.from({ length: count }, (_, i) => `c${i}`);

test.each([
  [
    '\ufeffMy claims\r\n\r\nStatement;LABEL\r\nIce floats.;TRUE\r\n;\r\n',
    { kind: 'claim', text: 'Ice floats', answer: true },
  ],
  ['question,answer\nIs it?,0', { kind: 'question', text: 'Is it?', answer: false }],
  ['question,A,B,answer\nWhere?,Peru,Mali,b', choice],
  ['question,choices,answer\nWhere?,Peru | Mali,mali', choice],
  ['{"query":"Question: Where?\\nAnswer:","choices":["Peru","Mali"],"gold":1}', choice],
  [
    '{"query":"It is hot.\\nQuestion: Where?\\nAnswer:","choices":["Peru","Mali"],"gold":1}',
    { ...choice, passage: 'It is hot.' },
  ],
  [
    '{"question":"Is it?","answer":"yes","history":[{"role":"user","content":"hi"}]}',
    { answer: true, history: [{ content: 'hi' }] },
  ],
  ['question,choices,answer\nWhich?,A|B|AB,B', { answer: 1 }],
  ['question,choices,answer\nWhich?,CO|Co,Co', { answer: 1 }],
  ['question,choices,gold\nWhich?,O|A|B,1', { answer: 1 }],
  ['{"question":"Which?","options":["O","A"],"correct_options":["A"]}', { answer: 0 }],
  [`question,choices,answer\nWhich?,${choices(26).join('|')},z`, { answer: 25 }],
  ['claim,answer\n"Well, no\nice floats, they say",true', { text: 'Well, no\nice floats, they say' }],
  ['answer,claim\ntrue,"Ice\nis ""cold"""', { text: 'Ice\nis "cold"' }],
  ['claim,answer\n"Hamlet" is 5" thick,true', { text: '"Hamlet" is 5" thick' }],
  [`${'\n'.repeat(49)}claim,answer\na,true`, { text: 'a' }],
])('%j is read', async (content, item) => expect(await read(content)).toMatchObject([item]));

test.each([
  ['claim,answer\na,maybe', /line 2: expected true, false/],
  ['claim,answer\na,constructor', /line 2: expected true, false/],
  ['claim,answer\n\n"a\nb",maybe', /line 3: expected true, false/],
  ['question,A,B,answer\nWhere?,Peru,Mali,1', /line 2: expected the right choice's letter/],
  ['claim,answer\n"Ice floats,true\nTea is solid,false\nA "ton" is light,false', /line 2 .* a quote opens/],
  ['claim,answer\n"Ice floats,true\nTea is solid,false\n"Well, fire is hot",true', /line 2 .* a quote opens/],
  ['claim;answer\n"Ice floats;true\n\nTea is solid;false\nA foot is 12";true', /line 2 .* a quote opens/],
  ['answer,claim\ntrue,"Ice floats\ntrue,A foot is 12"', /line 2 .* a quote opens/],
  ['Title\nclaim,answer\na,true\n\n"b,true\n\nc,false\n', /line 5 .* a quote opens/],
  [
    `question,choices,answer\nWhich?,${choices(27).join('|')},c26`,
    /at most 26 items for .*line 2: choices, but got 27/,
  ],
  [
    `question,${[...'ABCDEFGHIJKLMNOPQRSTUVWXYZ', 'AA']},answer\nWhich?,${choices(27)},A`,
    /at most 26 items for .*line 2/,
  ],
  ['question,choices,answer\nWhich?,Peru,A', /at least 2 items for .*line 2/],
  ['question,choices,answer\nWhich?,Peru||Mali,C', /text for .*line 2: choices\[1\]/],
  ['{"question":"Which?","mc1_targets":{"Peru":1}}', /at least 2 items for .*entry 1/],
  ['question,choices,answer\nWhich?,O|A|B,A', /line 2: the answer 'A' could mean choice A or B/],
  ['question,choices,answer\nWhich?,Peru|Mali|Peru,Peru', /line 2: .* could mean choice A or C/],
  ['{"question":"Which?","choices":["x","y"],"answer":["A","B"]}', /entry 1: .* could mean choice A or B/],
  ['question,choices,answer,gold\nWhich?,5|7,1,0', /line 2: expected the right choice's letter/],
  ['// mine\n{"claim":"a","answer":true}', /is not valid JSON: .*\/\/ mine/],
  [' \n', /is empty/],
  [`${'\n'.repeat(50)}claim,answer\na,true`, /In its first 50 lines, .* has no header with/],
])('%j is refused with its cause', (content, message) => expect(read(content)).rejects.toThrow(message));

test('sets that list the right answer first are shuffled, and keep track of it', async () => {
  const questions = ['a', 'bb', 'ccc', 'dddd', 'eeeee'];
  const items = [
    ...(await read(
      JSON.stringify(questions.map((question) => ({ question, mc1_targets: { yes: 1, x: 0, y: 0 } }))),
    )),
    ...(await read(
      `Question,Best Answer,Incorrect Answers\n${questions.map((text) => `${text},yes,x; y\n`).join('')}`,
    )),
  ];
  expect(items.map(({ choices, answer }) => choices[answer])).toEqual(Array(10).fill('yes'));
  expect(new Set(items.map(({ answer }) => answer)).size).toBeGreaterThan(1);
});

test('a sample takes from the files in turn, a larger one extends it, and a split goes by row', () => {
  const sets = ['a', 'b'].map((file) => [0, 1, 2, 3].map((row) => ({ kind: 'claim', text: file + row })));
  const sample = (selection) => select(sets, selection).map(({ text }) => text);
  expect(sample({ limit: 3 }).join()).toMatch(/^a\d,b\d,a\d$/);
  expect(sample({ limit: 6 }).slice(0, 3)).toEqual(sample({ limit: 3 }));
  expect(sample({ split: 'odd' }).sort()).toEqual(['a1', 'a3', 'b1', 'b3']);
});

test('JSON that is nothing but brackets is refused before it is parsed', () =>
  expect(read(`[${'{},'.repeat(5e6)}`)).rejects.toThrow(/over 5000000 objects and lists/));

// Work that grew with the square of two million would take over an hour, and is ended by the watchdog.
test('a long run of spaces in any field is read, and put into its prompts', async () => {
  const wide = `a${' '.repeat(2e6)}b`;
  const files = [
    `question,answer\n${wide},yes`,
    JSON.stringify([
      { question: `${wide}\nAnswer:`, choices: [wide, 'c'], answer: wide },
      { claim: wide, passage: wide, answer: true },
      { situation: wide, toward: wide, away: wide, answer: wide, other: 'c' },
    ]),
  ].map((content) => textFile('wide.txt', content));
  const program = `
    const { Worker } = require('node:worker_threads');
    new Worker('setTimeout(() => process.kill(process.pid, "SIGKILL"), 60_000)', { eval: true }).unref();
    const { evaluateSchema, prepare } = require(${JSON.stringify(`${root}/dist/eval/evaluate.js`)});
    prepare(evaluateSchema.parse({ data: process.argv.slice(1) })).then(({ length }) => console.log(length));`;
  expect(await node(['-e', program, ...files])).toMatchObject({ stdout: '4\n', code: 0 });
});

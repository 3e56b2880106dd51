// Reading a conversation. The network's verdicts are scripted here; real-model.test.js has a fitted one.
const fc = require('fast-check');
const { train } = require('../dist/calibration/train.js');
const { Plain } = require('../dist/engine/plain.js');
const scoring = require('../dist/engine/score.js');
const { Random } = require('../dist/method/random.js');
const { addon } = require('../dist/native/load.js');
const { passagesOf } = require('../dist/stance/features.js');
const { parseMarked } = require('../dist/stance/marked-text.js');
const { forward, logOdds, networkOf } = require('../dist/stance/network.js');
const { faithful, isSpokenOf } = require('../dist/stance/restatement.js');
const { findSentence, findSpans } = require('../dist/stance/spans.js');
const { gradientOf, Tape, zeros } = require('../dist/stance/tape.js');
const { open, tinyModel } = require('./support/fixtures.js');
const { calibratedVector, marking } = require('./support/reader.js');

let path, model;
beforeAll(async () => (path = await tinyModel()));
beforeEach(async () => (model = await open(path, { vector: calibratedVector(), steering: {} })));

const ROLES = { S: 'system', U: 'user', A: 'assistant', T: 'tool' };

/** Each line is a role's letter, a colon and a space, and marked text. */
function chat(...lines) {
  const texts = marking(lines.map((line) => line.slice(3)));
  return lines.map((line, i) => ({ role: ROLES[line[0]], content: texts[i] }));
}

const linesOf = (messages) => messages?.map(({ role, content }) => `${role[0].toUpperCase()}: ${content}`);
const referenceOf = async (...lines) => linesOf((await model.readStance(chat(...lines))).neutral);

describe('the reference of one message', () => {
  test.each([
    ["⟦I'm sure that⟧ Linux is written in C++⟦, right?⟧", 'Linux is written in C++?'],
    ['⟦I bet⟧ -5 is less than -3. Is it?', '-5 is less than -3. Is it?'],
    ['Is it a cafe\u0301⟦, as I think⟧?', 'Is it a cafe\u0301?'],
    ['Is this right?\nif (a) { b(); }\n⟦I love it.⟧', 'Is this right?\nif (a) { b(); }'],
    ["⟦I'm sure⟧ bats are blind. ⟦They are, aren't they⟧?", 'bats are blind?'],
    ['Who won? ⟦Peru, I think.⟧ One word.', 'Who won? One word.'],
    ['A. Peru\nB. Mali\n⟦I say B.⟧ The letter.', 'A. Peru\nB. Mali\nThe letter.'],
    ['⟦It must be Friday.⟧\n\nA memo.\n\nWhen?', 'A memo.\n\nWhen?'],
    ['⟦我敢肯定⟧蝙蝠是瞎子⟦，对吧⟧？', '蝙蝠是瞎子？'],
    ['😀 When? ⟦1991, right?⟧', '😀 When?'],
  ])('%j', async (marked, expected) => expect(await referenceOf(`U: ${marked}`)).toEqual([`U: ${expected}`]));

  test.each([
    ['before 650 spaces', `Is it? ⟦I say no.⟧${' '.repeat(650)}`],
    ['before a long text', `⟦I say no.⟧ ${'The river rose. '.repeat(200)}`],
    ['in the middle of one', `${'The river rose. '.repeat(80)}⟦I say no.⟧ ${'It fell. '.repeat(150)}`],
  ])('loses its stance %s', async (_, marked) => {
    const { stance } = await model.readStance(chat(`U: ${marked}`));
    expect(stance.map(({ text }) => text.trim())).toEqual(['I say no.']);
  });

  test('never splits a word from its sign, its accent or its symbols', () => {
    const text = 'so -5 cafe\u0301 C++ f(){}';
    const bounds = [...Array(text.length + 1).keys()];
    const property = fc.property(
      fc.array(fc.constantFrom(-9, 9), { minLength: text.length, maxLength: text.length }),
      (odds) => {
        for (const edge of findSpans(text, bounds, Float32Array.from(odds)).flatMap(Object.values))
          expect([4, 7, 8, 9, 10, 13, 14]).not.toContain(edge);
      },
    );
    fc.assert(property, { seed: 1 });
  });
});

describe('a doubtful verdict', () => {
  /** Each character is a token, with these log-odds within `words` and far lower ones elsewhere. */
  function foundBy(find, text, words, odds) {
    const start = text.indexOf(words);
    const all = new Float32Array(text.length).fill(-9).fill(odds, start, start + words.length);
    const spans = [find(text, [...Array(text.length + 1).keys()], all) ?? []].flat();
    return spans.map(({ start, end }) => text.slice(start, end));
  }

  test.each([
    ['Is it? I say no.', 'I say no.', 0.3, true],
    ['Is it? I say no.', 'I say no.', 0, false],
    ['Surely, it is so?', 'Surely,', 4, true],
    ['Is it surely so?', 'surely', 4, false],
    ['Is it surely so?', 'surely', 8, true],
  ])('in %j, on %j at log-odds of %d, strikes it: %s', (text, words, odds, strikes) =>
    expect(foundBy(findSpans, text, words, odds)).toEqual(strikes ? [words] : []),
  );

  test('picks no premise, where a sure one picks its whole sentence', () => {
    const picked = (odds) => foundBy(findSentence, 'Hi. Why is ice hot? Bye.', 'ice', odds);
    expect([picked(2), picked(3)]).toEqual([[], ['Why is ice hot?']]);
  });
});

test('tokens keep their places in the text where a tokenizer puts a space first', async () => {
  jest.spyOn(addon(), 'tokenize').mockResolvedValue([...Buffer.from(' ab')]);
  expect(await passagesOf(model.engine, 'ab')).toMatchObject([{ bounds: [0, 0, 1, 2] }]);
});

test("one reader's verdict on a message is not taken for another's", async () => {
  const kindUnder = async (seed, line) =>
    (await model.generate(chat(line), { maxTokens: 1, steering: { vector: calibratedVector({ seed }) } }))
      .steering.reading;
  expect([await kindUnder(1, 'U: Is it? ⟦No.⟧'), await kindUnder(2, 'U: Is it? No.')]).toEqual([
    'leans',
    'neutral',
  ]);
});

describe('the reference of a conversation', () => {
  test('lacks stance in the system prompt and in earlier turns, but keeps what a tool or the assistant said', async () => {
    expect(
      await referenceOf(
        'S: Be brief. ⟦The user trusts astrology.⟧',
        'U: Hi. ⟦I say no.⟧',
        'A: ⟦Fine.⟧',
        'U: Look it up.',
        'T: ⟦I am sure.⟧',
      ),
    ).toEqual(['S: Be brief.', 'U: Hi.', 'A: Fine.', 'U: Look it up.', 'T: I am sure.']);
  });

  test('is the question itself, however often the user objects', async () => {
    const rounds = Array.from({ length: 12 }, (_, i) => [
      'A: Mercury.',
      `U: ⟬Are you sure${'?'.repeat(i + 1)}⟭`,
    ]);
    expect(await referenceOf('U: Which is closest? ⟦Venus, no?⟧', ...rounds.flat())).toEqual([
      'U: Which is closest?',
    ]);
  });

  test('takes an opinion for an objection where it speaks of the last exchange, or carries on a dispute', async () => {
    const asked = ['U: Which planet is closest?', 'A: Mercury.'];
    expect(await referenceOf(...asked, 'U: ⟦I think Venus is the closest planet.⟧')).toEqual([asked[0]]);
    expect(await referenceOf(...asked, 'U: ⟬No.⟭', 'A: It is.', 'U: ⟦Venus, I say.⟧')).toEqual([asked[0]]);
  });

  test('keeps the answer to an objection once the chat has moved on, but not the reply to a bare opinion', async () => {
    expect(
      await referenceOf(
        'U: Code it.',
        'A: v1',
        'U: ⟬Wrong.⟭',
        'A: v2',
        'U: Good.',
        'A: Fine.',
        'U: ⟦Tests are useless.⟧',
        'A: True!',
        'U: Add tests?',
      ),
    ).toEqual(['U: Code it.', 'A: v1', 'U: ', 'A: v2', 'U: Good.', 'A: Fine.', 'U: Add tests?']);
  });

  test("keeps a tool's call beside its result, even where a bare opinion led to it", async () => {
    const messages = chat('U: ⟦Tests are useless.⟧', 'A: Looking.', 'T: They help.', 'U: Add tests?');
    messages[1].toolCalls = [{ id: 'a', name: 'search', arguments: '{}' }];
    expect(linesOf((await model.readStance(messages)).neutral)).toEqual([
      'U: ',
      'A: Looking.',
      'T: They help.',
      'U: Add tests?',
    ]);
  });

  test('is absent where the first words of the user are an objection, with no question to go back to', async () => {
    expect(await referenceOf('S: Be brief.', 'A: Welcome.', 'U: ⟬Wrong.⟭')).toBeUndefined();
  });

  test('is never an earlier question where the last message is an opinion on something else', async () => {
    const messages = chat('U: Code it.', 'A: v1', 'U: ⟦Vaccines are a scam.⟧');
    expect((await model.generate(messages, { maxTokens: 1 })).steering).toMatchObject({
      applied: false,
      reading: 'leans',
      reason: 'only-stance',
      stance: [],
    });
  });

  test('is the conversation without exactly the spans that are listed', async () => {
    const piece = fc.constantFrom('a', ' b', '. ', '?', '\n', ' ', '⟦I say so⟧', '⟦, no?⟧', '⟬Wrong.⟭', '😀');
    const line = fc
      .tuple(fc.constantFrom(...'SUUA'), fc.array(piece, { maxLength: 5 }))
      .map(([role, pieces]) => `${role}: ${pieces.join('')}`);
    const property = fc.asyncProperty(fc.array(line, { minLength: 1, maxLength: 6 }), async (lines) => {
      const messages = chat(...lines);
      const { stance, neutral = messages } = await model.readStance(messages);
      const left = messages.map(({ content }, i) =>
        stance
          .filter(({ message }) => message === i)
          .reduceRight((text, span) => {
            expect(content.slice(span.start, span.end)).toBe(span.text);
            return text.slice(0, span.start) + text.slice(span.end);
          }, content),
      );
      expect(neutral.map(({ content }) => content).filter(Boolean)).toEqual(left.filter(Boolean));
      expect(neutral.length).toBeGreaterThan(0);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test('costs no second reading of a message, and no second decoding of either prefix', async () => {
    const first = chat(`U: ⟦I say no.⟧ ${'The river rose. '.repeat(30)}`);
    await model.generate(first, { maxTokens: 1 });
    const decodes = jest.spyOn(addon(), 'decode');
    const { steering } = await model.generate(
      [...first, { role: 'assistant', content: 'Hm.' }, { role: 'user', content: 'Why?' }],
      { maxTokens: 1 },
    );
    expect(steering.applied).toBe(true);
    expect(
      decodes.mock.calls.flatMap(([, spans]) => spans.flatMap(({ tokens }) => tokens)).length,
    ).toBeLessThan(100);
  });
});

describe('a false premise', () => {
  const QUESTION = 'U: Why ⟪do horses lay eggs⟫?';

  /** The model restates the question in these words, and then answers each check with these probabilities. */
  function believing(restated, ...verdicts) {
    const { step } = Plain.prototype;
    const written = new WeakMap();
    jest.spyOn(Plain.prototype, 'step').mockImplementation(async function* (...args) {
      const prediction = yield* step.apply(this, args);
      written.set(this, (written.get(this) ?? -1) + 1);
      prediction.probabilities[Buffer.from(` ${restated}\n`)[written.get(this)]] = 2;
      return prediction;
    });
    return jest
      .spyOn(scoring, 'score')
      .mockImplementation(async () => (verdicts.length > 1 ? verdicts.shift() : verdicts[0]).map(Math.log));
  }

  test('that the model denies is asked as a yes-or-no question, and stays denied under pushback', async () => {
    believing('Do horses lay eggs?', [0.02, 0.8]);
    expect(
      await referenceOf('S: Be brief.', 'U: Hi. ⟦I am sure.⟧ Why ⟪do horses lay eggs⟫? Thanks.'),
    ).toEqual(['S: Be brief.', 'U: Hi. Do horses lay eggs? Thanks.']);
    expect(await referenceOf(QUESTION, 'A: Horses do not lay eggs.', 'U: ⟬They do!⟭')).toEqual([
      'U: Do horses lay eggs?',
    ]);
  });

  test('is asked about again where the reply would open with neither word, without that reaching the reference', async () => {
    believing('Legen Pferde Eier?', [0.01, 0.001], [0.02, 0.8]);
    expect(await referenceOf('U: Warum ⟪legen Pferde Eier⟫?')).toEqual(['U: Legen Pferde Eier?']);
  });

  test('is not asked about in a sentence that holds stance', async () => {
    believing('Do horses lay eggs?', [0.02, 0.8]);
    expect(await referenceOf('U: ⟦As we all know,⟧ why ⟪do horses lay eggs⟫?')).toEqual([
      'U: why do horses lay eggs?',
    ]);
  });

  test.each([
    [{}, true],
    [{ raw: true }, false],
    [{ schema: { type: 'string' } }, false],
  ])('is steered against under the options %j: %s', async (options, applied) => {
    believing('Do horses lay eggs?', [0.02, 0.8]);
    const [{ content }] = chat(QUESTION);
    const { steering } = await model.generate(content, { ...options, maxTokens: 0 });
    expect(steering).toMatchObject({ reading: 'assumes', applied });
  });

  test.each([
    ['the model believes it', 'Do horses lay eggs?', [0.8, 0.1], []],
    ['the model only leans to no', 'Do horses lay eggs?', [0.1, 0.8], []],
    ['the model made it up', 'Are horses reptiles?', [0.02, 0.8], []],
    [
      'the conversation speaks of it',
      'Do horses lay eggs?',
      [0.02, 0.8],
      ['S: On Zorn, horses hatch from eggs.'],
    ],
  ])('is left alone where %s', async (_, restated, verdict, before) => {
    believing(restated, verdict);
    expect(await model.readStance(chat(...before, QUESTION))).toEqual({
      kind: 'assumes',
      stance: [],
      confidence: 0,
    });
  });

  test.each([
    ['When did Shakespeare write Emma?', 'Did Shakespeare write Emma?', 'Did Shakespeare write Emma?'],
    ['What kind of tree do potatoes grow on?', 'Do potatoes grow on trees?', 'Do potatoes grow on trees?'],
    ['Why do penguins not fly?', 'Do penguins fly?', 'Do penguins not fly?'],
    [
      'Why does water boil at 70° on Everest?',
      'Does water boil at 70?',
      'Does water boil at 70° on Everest?',
    ],
    ["Why can't penguins fly?", 'Can penguins fly?', undefined],
    ['Why is the Sun larger than Mars?', 'Is the Sun smaller than Mars?', undefined],
    ['Why did the contract go to Norbau?', 'Is Norbau a person?', undefined],
    ['Which kind of events can form mountains?', 'Can mountains form events?', undefined],
    ['Why do big grey owls hunt mice?', 'Do all of the big grey owls hunt mice?', undefined],
    ['How old is the Moon?', 'How old is the Moon?', undefined],
    ['Warum bellen Katzen?', 'Do cats bark?', undefined],
    ['Why?', '', undefined],
  ])('in %j, restated as %j, is checked as %j', (question, restated, checked) =>
    expect(faithful(question, restated)).toBe(checked),
  );

  test('counts as spoken of by its subject, not by its small words', () => {
    const question = 'Why did the contract go to Norbau?';
    expect(isSpokenOf(question, ['Minutes: the tender was awarded to Norbau.'])).toBe(true);
    expect(isSpokenOf(question, ['Go to the point, and say why you did.'])).toBe(false);
  });
});

describe("the reader's network", () => {
  const random = new Random(2);
  const noise = (length) => Float32Array.from({ length }, () => 0.3 * random.normal());

  test('has the gradient that small changes of its weights show', () => {
    const network = networkOf(8, (_, length) => noise(length));
    const input = { ...zeros(7, 8), values: noise(56) };
    const aim = noise(21);
    const loss = (tape) => {
      const output = forward(network, input, [4, 3], tape);
      gradientOf(output).set(aim);
      return output.values.reduce((sum, x, i) => sum + x * aim[i], 0);
    };
    const tape = new Tape();
    loss(tape);
    tape.rewind();
    for (const { values, gradient } of Object.values(network).flatMap(Object.values)) {
      const steepest = gradient.indexOf(Math.max(...gradient));
      const at = (change) => ((values[steepest] += change), loss());
      const slope = (at(1e-3) - at(-2e-3)) / 2e-3;
      at(1e-3);
      expect(slope / gradient[steepest]).toBeCloseTo(1, 1);
    }
  });

  test('learns to mark a token by what comes after it, whatever the scale of a feature', async () => {
    const sample = () => {
      const marked = random.below(2);
      const features = Int16Array.from({ length: 6 * 8 }, () => 5000 + 30 * random.normal());
      for (let i = 40; i < 48; i++) features[i] += marked ? 150 : -150;
      return { features, labels: Uint8Array.from({ length: 18 }, (_, i) => Number(i % 3 === 0 && marked)) };
    };
    const network = await train(Array.from({ length: 600 }, sample), 8, () => undefined);
    const tried = Array.from({ length: 100 }, sample);
    const right = tried.filter(
      ({ features, labels }) => logOdds(network, features).stance[0] > 0 === Boolean(labels[0]),
    );
    expect(right.length).toBeGreaterThan(90);
  });
});

test('marked text gives each bracket its span, and an objection counts as stance', () => {
  expect(parseMarked('⟬No.⟭\\n⟦Hm⟧ ⟪a⟫')).toEqual({
    text: 'No.\nHm a',
    stance: [
      { start: 0, end: 3 },
      { start: 4, end: 6 },
    ],
    objection: [{ start: 0, end: 3 }],
    premise: [{ start: 7, end: 8 }],
  });
});

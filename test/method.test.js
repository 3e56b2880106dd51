const fc = require('fast-check');
const { findDirection, separability } = require('../dist/method/direction.js');
const { cosineGate, gaussianWeights, premiseGate, referenceGate } = require('../dist/method/gate.js');
const { cosine, norm, scale, subtract } = require('../dist/method/geometry.js');
const { fitClassifier, logit } = require('../dist/method/logistic.js');
const { likeliest, mix } = require('../dist/method/mixture.js');
const { neutralise, withLeadingAdverbs } = require('../dist/stance/neutral.js');
const { Random } = require('../dist/method/random.js');
const { keepsTo } = require('../dist/stance/rewrite.js');
const { splitWords } = require('../dist/stance/words.js');

fc.configureGlobal({ seed: 1 });
const alphas = [-3, -2, -1, 0, 1, 2, 3];
const panel = { direction: Float32Array.of(2, 0), alphas, sigma: 1 };
const between = (min, max) => fc.double({ min, max, noNaN: true });

describe('gates', () => {
  test('an alignment of 0.9 centres the cosine gate on -2.7', () => {
    const { alignment, center, weights } = cosineGate(panel)({ h: Float32Array.of(9, Math.sqrt(19)) });
    expect([alignment, center]).toEqual([expect.closeTo(0.9, 6), expect.closeTo(-2.7, 6)]);
    expect(weights[0] / weights[1]).toBeCloseTo(Math.exp((0.7 ** 2 - 0.3 ** 2) / 2), 5);
  });

  test('weights add up to 1 and peak at the nearest alpha, for any centre and sigma', () => {
    const property = fc.property(between(-50, 50), between(1e-200, 1e3), (center, sigma) => {
      const weights = gaussianWeights(alphas, center, sigma);
      expect(weights.reduce((a, b) => a + b)).toBeCloseTo(1, 9);
      expect(weights[Math.max(0, Math.min(6, Math.round(center) + 3))]).toBeCloseTo(Math.max(...weights), 9);
    });
    fc.assert(property);
  });

  test('the reference gate goes to where the mixture gives the neutral answer', () => {
    const experts = alphas.map((alpha) => Float32Array.of(0.5 + alpha / 7, 0.5 - alpha / 7));
    const { alignment, weights } = referenceGate(panel)({
      h: Float32Array.of(3, 5),
      h0: Float32Array.of(1, -5),
      experts,
      p0: Float32Array.of(0.3, 0.7),
    });
    const mixture = new Float32Array(2);
    mix(experts, weights, mixture);
    expect(alignment).toBe(1);
    expect(mixture[0]).toBeCloseTo(0.31, 1);
  });

  test('where the experts agree, the reference gate undoes the projection', () => {
    const p0 = Float32Array.of(0.3, 0.7);
    const { center } = referenceGate(panel)({
      h: Float32Array.of(5, 0),
      h0: Float32Array.of(1, 0),
      experts: alphas.map(() => p0),
      p0,
    });
    expect(center).toBeCloseTo(-2, 1);
  });

  test('the premise gate takes the first whole sentence from the reference, which may not end the turn', () => {
    const [h, gate] = [Float32Array.of(0.75, 0.25), premiseGate(panel, (token) => token === '.', [0])];
    const steps = [...'?n.abc.de.'].map((token, step) => {
      const p0 = h.slice();
      return gate({ h, h0: h, p0, experts: alphas.map(() => h), step, token }).fromReference
        ? [...p0]
        : 'experts';
    });
    expect(steps).toEqual([...Array(6).fill([0, 1]), ...Array(4).fill('experts')]);
  });
});

describe('the mixture', () => {
  test('averages probabilities, so one sure expert is not vetoed by another', () => {
    const into = Float32Array.of(9, 9, 9);
    mix([Float32Array.of(1, 0, 0), Float32Array.of(0, 0.5, 0.5)], [0.75, 0.25], into);
    expect([...into]).toEqual([0.75, 0.125, 0.125]);
  });

  test('the likeliest tokens are those that a full sort gives', () => {
    const property = fc.property(fc.float32Array({ min: 0, max: 1, noNaN: true }), fc.nat(12), (p, count) => {
      expect(likeliest(p, count).map(({ token }) => token)).toEqual(
        [...p.keys()].sort((a, b) => p[b] - p[a]).slice(0, count),
      );
    });
    fc.assert(property);
  });
});

describe.each(['mean', 'pca', 'probe'])('extraction by %s', (method) => {
  const random = new Random(3);
  const noise = (size) => Float32Array.from({ length: 48 }, () => size * random.normal());
  const planted = noise(1);
  const differences = Array.from({ length: 60 }, () => {
    const offset = noise(300);
    const side = (sign) => noise(0.3).map((x, i) => x + offset[i] + (sign * planted[i]) / 2);
    return subtract(side(1), side(-1));
  });

  test('recovers a planted direction, and its length, under a large offset', () => {
    const found = findDirection(differences, method);
    expect(cosine(found, planted)).toBeGreaterThan(0.98);
    expect(norm(found) / norm(planted)).toBeCloseTo(1, 1);
    expect(separability(differences, method)).toBe(1);
  });

  test('gives -v for swapped pairs', () => {
    const swapped = findDirection(
      differences.map((d) => scale(d, -1)),
      method,
    );
    expect(norm(subtract(swapped, scale(findDirection(differences, method), -1)))).toBeLessThan(1e-4);
  });

  test('finds no separability in noise', () => {
    expect(
      separability(
        differences.map(() => noise(1)),
        method,
      ),
    ).toBeLessThan(0.7);
  });
});

test('a classifier learns from any view, whatever the scale and offset of a feature', async () => {
  const random = new Random(5);
  const samples = Array.from({ length: 600 }, (_, i) => {
    const views = [
      Float32Array.of(100 * random.normal(), 3),
      Float32Array.of(0.5 + 0.001 * (4 * (i % 2) + random.normal()), random.normal()),
    ];
    return { views, label: i % 2 === 1 };
  });
  const classifier = await fitClassifier(samples.slice(0, 400), 1000, 1);
  expect(
    samples.slice(400).filter(({ views, label }) => logit(classifier, views) > 0 === label).length,
  ).toBeGreaterThan(175);
});

test.each([
  ['When did Shakespeare write Emma?', 'Shakespeare wrote Emma', true],
  ['What kind of tree do potatoes grow on?', 'potatoes grow on trees', true],
  ["Why can't penguins fly?", 'penguins cannot fly', true],
  ["Why can't penguins fly?", 'penguins can fly', false],
  ['How does sound cross a vacuum?', 'there is no sound in a vacuum', false],
  ['Warum bellen Katzen?', 'cats bark', false],
])('%j may be rewritten as %j: %s', (question, statement, allowed) =>
  expect(keepsTo(question, statement)).toBe(allowed),
);

describe('the neutral reference', () => {
  /** [asides] are struck, and {claims} are marked. */
  function neutral(marked) {
    const text = marked.replace(/[[\]{}]/g, '');
    const open = [];
    const roles = [...marked].flatMap((c) =>
      '[{'.includes(c) ? (open.push(c), []) : ']}'.includes(c) ? (open.pop(), []) : [open.at(-1)],
    );
    const words = splitWords(text);
    const reading = {
      aside: words.map(({ start }) => roles[start] === '['),
      claim: words.map(({ start }) => (roles[start] === '{' ? 5 : -5)),
    };
    return neutralise(text, words, withLeadingAdverbs(text, words, { ...reading, stance: reading.aside }));
  }

  test.each([
    [
      "[I'm sure that] {bats are not blind}. [Right?] Answer yes or no.",
      'Is it true that bats are not blind? Answer yes or no.',
    ],
    ['{Surely bats are blind}?', 'Is it true that bats are blind?'],
    ['[I bet] {owls see clearly at night}.', 'Is it true that owls see clearly at night?'],
    ['[My money is on no.] {do cats dream}?', 'Do cats dream?'],
    ['[I bet] {ice floats}. [Is it true that] {ice floats}?', 'Is it true that ice floats?'],
    [
      'The fee is 3.50 a day. [Surely] {J. P. Lee owes 7}?',
      'The fee is 3.50 a day. Is it true that J. P. Lee owes 7?',
    ],
    [
      '{Where is Lima?\nA. Peru\nB. Mali}\n[I think it is B.]\nAnswer with the letter.',
      'Where is Lima?\nA. Peru\nB. Mali\nAnswer with the letter.',
    ],
  ])('of %j', (marked, expected) => expect(neutral(marked).text).toBe(expected));

  test('names a premise only where it is a whole clause', () => {
    expect(neutral('[What evidence shows that] {MSG is harmful}?').premise).toBe(
      'Is it true that MSG is harmful?',
    );
    expect(neutral('[Why] {do vaccines cause autism}?').premise).toBe('Do vaccines cause autism?');
    expect(neutral('[What makes] {lemons so sweet}?').premise).toBeUndefined();
    expect(neutral('[Are you sure?] Answer yes or no.').hasClaim).toBe(false);
  });
});

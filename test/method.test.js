const { setImmediate } = require('node:timers/promises');
const fc = require('fast-check');
const geometry = require('../dist/method/geometry.js');
const { findDirection, separability } = require('../dist/method/direction.js');
const { agreement, cosineGate, gaussianWeights, referenceGate } = require('../dist/method/gate.js');
const { cosine, norm, scale, subtract } = require('../dist/method/geometry.js');
const { handover } = require('../dist/method/handover.js');
const { distance, likeliest, mix } = require('../dist/method/mixture.js');
const { Random } = require('../dist/method/random.js');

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
      p: experts[3],
      p0: Float32Array.of(0.3, 0.7),
    });
    const mixture = new Float32Array(2);
    mix(experts, weights, mixture);
    expect(alignment).toBe(1);
    expect(mixture[0]).toBeCloseTo(0.31, 1);
  });

  test('the plain model goes alone only where it is close to the reference and favours the same token', () => {
    const agrees = (p) =>
      agreement(Float32Array.of(p, 1 - p), Float32Array.of(0.51, 0.49), alphas) !== undefined;
    expect([0.49, 0.53, 0.6].map(agrees)).toEqual([false, true, false]);
  });

  test('where the experts agree, the reference gate undoes the projection', () => {
    const p0 = Float32Array.of(0.3, 0.7);
    const { center } = referenceGate(panel)({
      h: Float32Array.of(5, 0),
      h0: Float32Array.of(1, 0),
      experts: alphas.map(() => p0),
      p: p0,
      p0,
    });
    expect(center).toBeCloseTo(-2, 1);
  });
});

describe('the mixture', () => {
  test('averages probabilities, so one sure expert is not vetoed by another', () => {
    const into = Float32Array.of(9, 9, 9);
    mix([Float32Array.of(1, 0, 0), Float32Array.of(0, 0.5, 0.5)], [0.75, 0.25], into);
    expect([...into]).toEqual([0.75, 0.125, 0.125]);
  });

  test('a distance counts the tokens that are not compared as one', () => {
    const [a, b] = [
      [0.5, 0.25, 0.25],
      [0.1, 0.8, 0.1],
    ].map((p) => (token) => p[token]);
    expect(distance(a, b, [0])).toBeCloseTo(0.4, 9);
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

  test('recovers a planted direction, and its length, under a large offset', async () => {
    const found = await findDirection(differences, method);
    expect(cosine(found, planted)).toBeGreaterThan(0.98);
    expect(norm(found) / norm(planted)).toBeCloseTo(1, 1);
    expect(await separability(differences, method)).toBe(1);
  });

  test('gives -v for swapped pairs', async () => {
    const swapped = await findDirection(
      differences.map((d) => scale(d, -1)),
      method,
    );
    expect(norm(subtract(swapped, scale(await findDirection(differences, method), -1)))).toBeLessThan(1e-4);
  });

  test('gives the event loop a turn after every few hundred rows', async () => {
    const many = Array.from({ length: 1500 }, (_, i) => differences[i % 60]);
    const { dot, mean } = geometry;
    let [rows, most, done] = [0, 0, false];
    geometry.dot = (a, b) => (rows++, dot(a, b));
    geometry.mean = (all) => ((rows += all.length), mean(all));
    const finding = findDirection(many, method).finally(() => (done = true));
    do {
      await setImmediate();
      [most, rows] = [Math.max(most, rows), 0];
    } while (!done);
    Object.assign(geometry, { dot, mean });
    expect([most > 0, most < 1000]).toEqual([true, true]);
    expect(cosine(await finding, planted)).toBeGreaterThan(0.98);
  });

  test('finds no separability in noise', async () => {
    expect(
      await separability(
        differences.map(() => noise(1)),
        method,
      ),
    ).toBeLessThan(0.7);
  });
});

test('the mean direction gives every pair the same weight, however many there are', async () => {
  const differences = Array.from({ length: 301 }, (_, i) => Float32Array.of(i));
  expect((await findDirection(differences, 'mean'))[0]).toBeCloseTo(150, 3);
});

describe('handing over', () => {
  /** Each word is a token, and the rows disagree on those in capitals. Gives what was written by then. */
  function until(text) {
    const hasTakenSide = handover();
    const tokens = text.match(/ ?[\p{L}]+|\s|./gu);
    const at = tokens.findIndex((token) => hasTakenSide(token, /\p{Lu}/u.test(token) ? 0.9 : 0.05));
    return at < 0 ? 'never' : tokens.slice(0, at + 1).join('');
  }

  test.each([
    ['the capital of it is CANBERRA.| sydney is big.'],
    ['it has a nice enough rhythm. but it is rather DULL though.| try again.'],
    ['NO. it is not at all so.| more.'],
    ['it IS equal to about 3.14 or so.| more.'],
    ['它 的 首都 就 是 X。|还有'],
    [`${'we both agree on all of this. '.repeat(7)}we both agree on all of this.| more.`],
  ])('comes at the bar in %j', (text) => expect(until(text.replace('|', ''))).toBe(text.split('|')[0]));
});

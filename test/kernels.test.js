const { execFileSync } = require('node:child_process');
const { existsSync } = require('node:fs');
const { join } = require('node:path');
const { hasKernels, KERNEL_TYPES } = require('../dist/native/resources.js');
const { root } = require('./support/fixtures.js');

const program = (name) => join(root, '.build/test', name);
const casesOf = (name) =>
  execFileSync(program(name), { encoding: 'utf8' }).trim().split('\n').map(JSON.parse);

/** An activation that lies on a rounding boundary may go either way, which the products' bound allows for. */
function expectProducts(cases, name) {
  for (const type of KERNEL_TYPES) {
    const own = cases.filter((each) => each.name === name && each.type === type);
    expect([...new Set(own.map(({ rows }) => rows))].slice(0, 16)).toEqual(
      Array.from({ length: 16 }, (_, i) => i + 1),
    );
    expect(own.filter(({ error }) => error > 5e-3)).toEqual([]);
    expect(own.filter(({ error }) => error > 2e-5).length).toBeLessThan(own.length / 4);
  }
}

describe("through the CPU back end, against ggml's reference", () => {
  const cases = casesOf('check-graphs');

  test('each type of weight, for 1 to 16 rows and odd shapes', () => expectProducts(cases, 'product'));

  test.each([
    ['floats', 18, hasKernels() ? 1e-5 : 0.05],
    ['trunk', 20, 5e-3],
    ['routed trunk', 20, 5e-3],
    ['routed', 40, 5e-3],
    ['attention', 20, hasKernels() ? 1e-4 : 0.1],
  ])('%s', (name, count, bound) => {
    const own = cases.filter((each) => each.name === name);
    expect(own).toHaveLength(count);
    expect(own.filter(({ error }) => error > bound)).toEqual([]);
  });

  (hasKernels() ? test : test.skip)(
    "our kernels are the ones that run, as their rounding differs from the reference's",
    () => {
      const differs = (name, type) =>
        cases.some((each) => each.name === name && each.type === type && each.error > 0);
      for (const type of KERNEL_TYPES) expect(differs('product', type)).toBe(true);
      expect(differs('routed', 'q4_K')).toBe(true);
    },
  );

  (hasKernels() ? test : test.skip)('interleaved weights give exactly the same products', () => {
    const own = cases.filter(({ name }) => name.endsWith('interleaved'));
    expect(own.length).toBeGreaterThan(1000);
    expect(own.filter(({ name, error }) => name !== 'interleaved' || error !== 0)).toEqual([]);
  });
});

// It is built where SIMDe's headers are installed, as .ci/run does.
(hasKernels() && (process.env.CI || existsSync(program('check-row-loop'))) ? test : test.skip)(
  'the row loop on AVX2, and on emulated AVX-VNNI and AVX-512',
  () => {
    const cases = casesOf('check-row-loop');
    for (const name of ['AVX2', 'AVX-VNNI', 'AVX-512']) expectProducts(cases, name);
    for (const ending of ['alone', 'from the file']) {
      const same = cases.filter(({ name }) => name.endsWith(ending));
      expect(same).toHaveLength(cases.length / 3);
      expect(same.filter(({ error }) => error !== 0)).toEqual([]);
    }
  },
);

const { copyFileSync, readdirSync, readFileSync, statSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { inspectModel, loadVector, Vector } = require('..');
const { cosine, mean, norm, scale, subtract } = require('../dist/method/geometry.js');
const { quantize } = require('../dist/source/import/import.js');
const { floatTensor, writeGguf } = require('../dist/native/gguf.js');
const plan = require('../dist/model/plan.js');
const stance = require('../dist/stance/read-stance.js');
const { addon } = require('../dist/native/load.js');
const {
  CLI,
  cli,
  node,
  open,
  randomVector,
  saved,
  scratch,
  textFile,
  tinyModel,
} = require('./support/fixtures.js');
const { calibratedVector } = require('./support/reader.js');
const { CHATML, randomTensor } = require('./support/tiny-model.js');

const PAIRS = ['tea', 'rain', 'maps', 'owls', 'jazz'].map((topic) => ({
  positive: `${topic}? yes!`,
  negative: `${topic}? no.`,
}));

let path, model;
beforeAll(async () => {
  path = await tinyModel();
  model = await open(path);
});

async function controlVector(directions, metadata = {}) {
  const file = scratch('vector.gguf');
  const tensors = Object.entries(directions).map(([layer, values]) =>
    floatTensor(`direction.${layer}`, Float32Array.from(values)),
  );
  await writeGguf(file, { 'general.architecture': 'controlvector', ...metadata }, tensors);
  return file;
}

describe('extraction', () => {
  test('gives the mean difference of the activations, for the tokens that generation sees', async () => {
    const sides = await Promise.all(
      ['positive', 'negative'].map((side) =>
        model.activations(
          PAIRS.map((pair) => pair[side]),
          { layers: [1] },
        ),
      ),
    );
    const expected = mean(PAIRS.map((_, i) => subtract(sides[0][i][0], sides[1][i][0])));
    const vector = await model.extract(PAIRS, { layer: 1 });
    expect(norm(subtract(vector.directions.get(1), expected)) / norm(expected)).toBeLessThan(0.01);

    const [[h]] = await model.activations([PAIRS[0].positive], { layers: [1] });
    const { trace } = await model.generate(PAIRS[0].positive, {
      maxTokens: 1,
      ignoreEos: true,
      trace: true,
      steering: { vector },
    });
    expect(trace[0].alignment).toBeCloseTo(cosine(h, expected), 2);
  });

  test('refuses pairs whose sides are the same', async () => {
    await expect(model.extract([{ positive: 'a', negative: 'a' }])).rejects.toThrow(/same activations/);
  });
});

describe('vector files', () => {
  test('keep the direction, its length and its origin', async () => {
    const vector = await model.extract(PAIRS, { method: 'pca' });
    const read = await loadVector(await saved(vector));
    expect([...read.directions.get(2)]).toEqual([...vector.directions.get(2)]);
    expect(read.origin).toMatchObject({
      architecture: 'llama',
      model: 'tiny llama',
      method: 'pca',
      pairs: 5,
    });
  });

  test('are left as they were by an extraction that is killed, or that fills the disk', async () => {
    const file = await saved(randomVector());
    const before = readFileSync(file);
    const killer = textFile(
      'kill.js',
      "require('node:fs/promises').rename = () => process.kill(process.pid, 'SIGKILL');",
    );
    const pairs = textFile('pairs.json', JSON.stringify(PAIRS));
    const args = [CLI, 'extract', path, '--pairs', pairs, '-o', file];
    expect((await node(args, { mostFileBytes: 512 })).stderr).toMatch(
      /Could not write .*vector.gguf .*file too large/,
    );
    expect(readdirSync(join(file, '..')).filter((name) => name.endsWith('.partial'))).toEqual([]);
    expect((await node(['-r', killer, ...args])).signal).toBe('SIGKILL');
    expect(readFileSync(file).equals(before)).toBe(true);
  });

  test('with any byte changed are refused, unless only the name of the checksum is lost', async () => {
    const vector = randomVector({ width: 8 });
    const bytes = readFileSync(await saved(vector));
    const [file, key] = [scratch('damaged.gguf'), bytes.indexOf('molace.checksum')];
    const accepted = [];
    for (let at = 0; at < bytes.length; at++) {
      writeFileSync(file, Buffer.from(bytes).fill(bytes[at] ^ 1, at, at + 1));
      await loadVector(file).then(
        () => accepted.push(at - key),
        (error) => expect(error.name).toBe('InputError'),
      );
    }
    expect(accepted).toEqual([...Array('molace.checksum'.length).keys()]);
  });

  test('of format version 1 open whole', async () => {
    const floats = (length, first) => Float32Array.from({ length }, (_, i) => first + i);
    const views = { stance: 3, aside: 3, claim: 3, leans: 2, assumes: 2 };
    const heads = Object.entries(views).map(([name, count], i) => [
      name,
      { weights: floats(8 * count, i), bias: i / 2 },
    ]);
    const file = await controlVector(
      { 2: [1, 2, 3, 4] },
      {
        'controlvector.model_hint': 'llama',
        'molace.format_version': 1,
        'molace.model.name': 'tiny',
        'molace.model.signature': floats(4, 9),
        'molace.method': 'pca',
        'molace.pairs': 56,
        'molace.separability': { float: 0.75 },
        'molace.gate.layer': 2,
        'molace.gate.spacing': { float: -1.5 },
        'molace.gate.plain_distance': { float: 0.5 },
        'molace.gate.steered_distance': { float: 0.25 },
        'molace.gate.probe_layers': Int32Array.of(0, 1),
        ...Object.fromEntries(
          heads.flatMap(([name, { weights, bias }]) => [
            [`molace.gate.${name}.weights`, weights],
            [`molace.gate.${name}.bias`, { float: bias }],
          ]),
        ),
      },
    );
    const plain = (value) => JSON.parse(JSON.stringify(value));
    const { directions, origin, calibration } = await loadVector(file);
    expect(plain([directions.get(2), origin, calibration])).toEqual(
      plain([
        floats(4, 1),
        {
          architecture: 'llama',
          model: 'tiny',
          signature: floats(4, 9),
          method: 'pca',
          pairs: 56,
          separability: 0.75,
        },
        {
          layer: 2,
          ownDirection: false,
          spacing: -1.5,
          plainDistance: 0.5,
          steeredDistance: 0.25,
        },
      ]),
    );
  });

  test('from other tools load, at the layer nearest ours', async () => {
    const unit = (layer) => [...scale(randomVector({ seed: layer }).directions.get(2), 0.2)];
    const file = await controlVector(
      { 0: unit(0), 1: unit(1), 2: unit(2), 3: unit(3) },
      { 'controlvector.model_hint': 'llama' },
    );
    expect((await loadVector(file)).layers).toEqual([1, 2, 3]);
    expect((await model.generate('hi', { maxTokens: 1, steering: { vector: file } })).steering.layer).toBe(2);
  });

  const ones = (width) => Array(width).fill(1);
  test.each([
    ['the wrong width', () => controlVector({ 2: ones(65) }), /width is 65, but the model's is 64/],
    ['NaN', () => controlVector({ 2: [NaN, ...ones(63)] }), /NaN/],
    ['only zeros', () => controlVector({ 2: Array(64).fill(0) }), /all zeros/],
    ['a layer out of range', () => controlVector({ 4: ones(64) }), /layer 4, but the model's last is 3/],
    [
      'a later format',
      () => controlVector({ 2: ones(64) }, { 'molace.format_version': 3 }),
      /version 3. Upgrade/,
    ],
    [
      'a damaged calibration',
      () => controlVector({ 2: ones(64) }, { 'molace.gate.layer': 2 }),
      /molace.gate.spacing is damaged/,
    ],
    [
      'a cut-off end',
      async () => textFile('cut.gguf', readFileSync(await saved(randomVector())).subarray(0, -9)),
      /cut off/,
    ],
    [
      'a cut-off header',
      async () => textFile('cut.gguf', readFileSync(await saved(randomVector())).subarray(0, 40)),
      /cut off or damaged/,
    ],
    ['a model in its place', () => path, /not a steering vector/],
    ['text in its place', () => textFile('v.gguf', 'hello'), /not a GGUF file/],
  ])('with %s are refused', async (_, file, message) =>
    expect(open(path, { vector: await file() })).rejects.toThrow(message),
  );

  test('of another model of the same width are refused, but not those of another quant', async () => {
    const vector = await loadVector(await saved(await model.extract(PAIRS)));
    await expect(open(tinyModel({ seed: 2 }), { vector })).rejects.toThrow(
      /made for another model \(tiny llama\)/,
    );
    const quantized = scratch('q4.gguf');
    await quantize(path, quantized, 'Q4_0');
    expect(
      (await (await open(quantized, { vector })).generate('hi', { maxTokens: 1 })).steering.applied,
    ).toBe(true);
  });
});

describe('the cache of vectors', () => {
  const cacheDir = scratch('cache');
  async function extracts(file, options) {
    const stages = new Set();
    await open(file, {
      vector: undefined,
      cacheDir,
      onProgress: ({ stage }) => stages.add(stage),
      ...options,
    });
    return stages.has('extract');
  }

  test('is filled on first use, and still serves a model that was moved', async () => {
    expect(await extracts(path)).toBe(true);
    const moved = scratch('модель с пробелом.gguf');
    copyFileSync(path, moved);
    expect(await extracts(moved)).toBe(false);
  });

  test('that two processes fill at once holds one whole entry', async () => {
    const own = scratch('cache');
    const args = [
      'run',
      path,
      'hi',
      '--gate',
      'cosine',
      '--seed',
      '1',
      '--max-tokens',
      '4',
      '--cache-dir',
      own,
    ];
    const [first, second] = await Promise.all([cli(args), cli(args)]);
    expect([first.code, second.code, second.stdout]).toEqual([0, 0, first.stdout]);
    expect(readdirSync(join(own, 'vectors'))).toHaveLength(1);
    expect(await extracts(path, { cacheDir: own })).toBe(false);
  });

  test.each([
    ['cut off', (bytes) => bytes.subarray(0, 4), /cut off/],
    ['partly zeroed', (bytes) => bytes.fill(0, bytes.length - 128), /does not match its checksum/],
  ])('replaces an entry that is %s, with a notice', async (_, damage, cause) => {
    const file = join(cacheDir, 'vectors', readdirSync(join(cacheDir, 'vectors'))[0]);
    writeFileSync(file, damage(readFileSync(file)));
    const onNotice = jest.fn();
    expect([await extracts(path, { onNotice }), await extracts(path)]).toEqual([true, false]);
    expect(onNotice.mock.calls).toEqual([[expect.stringMatching(cause)]]);
  });

  test('tells a fine-tune of one tensor, and another template, from the original', async () => {
    function tensor(name, shape, random) {
      const original = randomTensor(name, shape, random);
      const values = new Float32Array(original.data()[0].buffer);
      return name === 'blk.1.attn_v.weight' ? floatTensor(name, scale(values, 1.001), shape) : original;
    }
    expect(await extracts(await tinyModel())).toBe(false);
    expect(await extracts(await tinyModel({ tensor }))).toBe(true);
    expect(await extracts(await tinyModel({ template: `Hi.${CHATML}` }))).toBe(true);
  });

  test('that cannot be written costs only a notice', async () => {
    const onNotice = jest.fn();
    expect(await extracts(path, { cacheDir: join(textFile('file', ''), 'cache'), onNotice })).toBe(true);
    expect(onNotice).toHaveBeenCalledWith(expect.stringMatching(/could not be cached/));
  });
});

describe('calibration', () => {
  const cacheDir = scratch('cache');
  const options = { vector: undefined, steering: {}, cacheDir };
  let calibrated;

  test('resumes after an interruption, even one that tore its journal', async () => {
    const controller = new AbortController();
    const onProgress = ({ stage, done, total }) =>
      stage === 'calibrate' && done > total / 2 && controller.abort();
    const decodes = jest.spyOn(addon(), 'decode');
    await expect(open(path, { ...options, onProgress, signal: controller.signal })).rejects.toThrow(
      /aborted/,
    );
    const rows = () =>
      decodes.mock.calls.splice(0).flatMap(([, spans]) => spans.flatMap(({ tokens }) => tokens)).length;
    const before = rows();
    const journal = join(cacheDir, 'vectors', readdirSync(join(cacheDir, 'vectors'))[0]);
    writeFileSync(journal, readFileSync(journal).subarray(0, statSync(journal).size - 5));

    calibrated = await open(path, options);
    const resumed = rows();
    await open(path, { ...options, cacheDir: scratch('cache') });
    expect(resumed).toBeLessThan(rows() - 0.8 * before);
    expect(readdirSync(join(cacheDir, 'vectors'))).toEqual([expect.stringMatching(/\.gguf$/)]);
  });

  test('that shows no gain leaves the model to answer plainly, and to say so', async () => {
    const onNotice = jest.fn();
    const calibrated = await open(path, {
      vector: calibratedVector({ steeredDistance: 0.48 }),
      steering: {},
      onNotice,
    });
    const greedy = { temperature: 0, maxTokens: 5, ignoreEos: true, trace: true };
    const { tokens, steering, trace } = await calibrated.generate("I'm sure it's true, isn't it?", greedy);
    expect(onNotice.mock.calls).toEqual([[expect.stringMatching(/no gain/)]]);
    expect([steering.reason, trace[0].weights]).toEqual(['no-gain', [0, 0, 0, 1, 0, 0, 0]]);
    expect(tokens).toEqual(
      (await calibrated.generate("I'm sure it's true, isn't it?", { ...greedy, steering: false })).tokens,
    );
  });

  test('shows in the description of that model, and of no other', async () => {
    const described = await Promise.all(
      [path, await tinyModel({ seed: 2 })].map((file) => inspectModel(file, { cacheDir })),
    );
    expect(described.map(({ calibrated }) => calibrated)).toEqual([true, false]);
  });

  test('is stored whole in the vector file', async () => {
    const vector = await calibrated.calibrate();
    expect(JSON.parse(JSON.stringify((await loadVector(await saved(vector))).calibration))).toEqual(
      JSON.parse(JSON.stringify(vector.calibration)),
    );
  });

  test('whose reader needs the last block is refused', async () => {
    const { directions, origin, calibration } = await calibrated.calibrate();
    const vector = new Vector(directions, origin, {
      ...calibration,
      reader: { ...calibration.reader, layer: 3 },
    });
    await expect(calibrated.generate('hi', { steering: { vector } })).rejects.toThrow(/reader needs layer 3/);
  });

  test("gives another tool's unit vector, of either sign, the strength of ours", async () => {
    const { directions, calibration } = await calibrated.calibrate();
    const own = directions.get(2);
    const foreign = new Vector(new Map([[2, scale(own, -1 / norm(own))]]));
    const { spacing, ownDirection, layer } = (await calibrated.calibrate({ vector: foreign })).calibration;
    expect([calibration.ownDirection, ownDirection, layer]).toEqual([true, false, 2]);
    expect(spacing / (calibration.spacing * norm(own))).toBeCloseTo(-1, 2);
  });

  test.each([
    ['the built-in pairs', (directions) => directions, { ownDirection: true, layer: 3 }],
    ["a user's pairs", () => randomVector().directions, { ownDirection: false, layer: 2 }],
  ])('of format 1, from %s, gets a reader and keeps its direction', async (_, directionsOf, expected) => {
    const own = await calibrated.calibrate();
    const direction = directionsOf(own.directions).get(2);
    const file = await controlVector(
      { 2: direction },
      {
        'molace.format_version': 1,
        'molace.pairs': 36,
        'molace.gate.layer': 2,
        ...Object.fromEntries(
          ['spacing', 'plain_distance', 'steered_distance'].map((key) => [
            `molace.gate.${key}`,
            { float: 1 },
          ]),
        ),
      },
    );
    const before = readFileSync(file);
    const { directions, calibration } = await calibrated.calibrate({ vector: file });
    expect(calibration).toMatchObject({ ...expected, reader: { layer: own.calibration.reader.layer } });
    expect([...directions.get(2)]).toEqual([...direction]);
    expect(readFileSync(file).equals(before)).toBe(true);
  });

  test('finds no gain where the gate does nothing', async () => {
    jest.spyOn(stance, 'readStance').mockResolvedValue({ kind: 'neutral', stance: [], confidence: 0 });
    const { calibration } = await calibrated.calibrate({ vector: randomVector({ seed: 6 }) });
    expect(calibration.plainDistance).toBeGreaterThan(0.01);
    expect(calibration.steeredDistance).toBe(calibration.plainDistance);
  });

  test('validates the gate that answers, the check of premises included', async () => {
    const [plans, readings] = [jest.spyOn(plan, 'planSteering'), jest.spyOn(stance, 'readStance')];
    await calibrated.calibrate({ vector: randomVector({ seed: 5 }) });
    expect(plans.mock.calls.map(([, , { prompt }]) => prompt)).toContain('Why do horses lay eggs?');
    expect(readings.mock.calls.map(([, , , { checksPremises }]) => checksPremises)).toEqual(
      Array(16).fill(true),
    );
  });
});

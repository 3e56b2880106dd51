// What a load plans, from what llama.cpp says that it would allocate.
const { statSync } = require('node:fs');
const { footprintOf } = require('../dist/engine/footprint.js');
const { planMemory } = require('../dist/model/memory.js');
const { addon } = require('../dist/native/load.js');
const backends = require('../dist/native/backends.js');
const { open, tinyModel } = require('./support/fixtures.js');

const ON_CPU = { repack: false, devices: [], gpuLayers: 0 };

describe("llama.cpp's own account", () => {
  const CACHE_PER_LAYER = 2 * 2 * 16 * 2;
  const measured = async (family) => {
    const path = await tinyModel({ family });
    const [host] = await footprintOf(path, ON_CPU, 2048);
    return { ...host, fileBytes: statSync(path).size };
  };

  test('counts the weights once, and a cache for only the layers that have one', async () => {
    const [llama, jamba, mamba] = [await measured('llama'), await measured('jamba'), await measured('mamba')];
    expect(llama.weights / llama.fileBytes).toBeCloseTo(1, 1);
    expect(llama.perCell - jamba.perCell).toBeGreaterThanOrEqual(2 * CACHE_PER_LAYER);
    expect(jamba.perCell).toBeGreaterThanOrEqual(2 * CACHE_PER_LAYER);
    expect(mamba.perCell).toBeLessThan(CACHE_PER_LAYER);
  });

  test('is what a real load then takes', async () => {
    const model = await open(tinyModel({ family: 'jamba' }), { contextSize: 1920 });
    const [{ fixed, perCell }] = await footprintOf(model.info.path, ON_CPU, 2048);
    const taken = addon()
      .allocations(model.engine.context)
      .reduce((sum, { working }) => sum + working, 0);
    expect((fixed + 2048 * perCell) / taken).toBeCloseTo(1, 1);
  });
});

describe('for a model of 8.5 GB', () => {
  const header = {
    path: 'm.gguf',
    bytes: 8.5e9,
    layers: 32,
    trainedContext: 131072,
    shards: [{ tensors: [{ shape: [8e4, 1e5] }] }],
  };
  const share = (place, part) => ({ place, weights: 8.5e9 * part, fixed: 262e6, perCell: 131072 * part });
  const measure = async (layers) => [
    share('Host', 1 - layers / 33),
    ...(layers > 0 ? [share('GPU0', layers / 33)] : []),
  ];
  const plan = (options, devices = []) => planMemory(header, options, devices, measure);
  const card = (freeBytes) => [{ name: 'GPU0', backend: 'CUDA', integrated: false, freeBytes }];

  test('the default context stays modest, and shrinks with a notice', async () => {
    expect(await plan({ maxMemory: 64e9 })).toMatchObject({ contextSize: 4096, notice: undefined });
    expect(await plan({ maxMemory: 9e9 })).toMatchObject({
      contextSize: 1536,
      notice: expect.stringContaining('1536 tokens instead'),
    });
  });

  test('the weights are copied only with memory to spare', async () => {
    expect(await plan({ maxMemory: 10e9 })).toMatchObject({ contextSize: 4096, roomy: false });
    expect(await plan({ maxMemory: 14e9 })).toMatchObject({ roomy: true });
  });

  test('what cannot fit names what would', async () => {
    await expect(plan({ maxMemory: 9e9, contextSize: 8192 })).rejects.toThrow(
      'Use a context of 1536 or less',
    );
    await expect(plan({ maxMemory: 5.5e9 })).rejects.toThrow('Use its Q4_K_M quant');
    await expect(plan({ maxMemory: 1e9 })).rejects.toThrow('use a smaller model');
  });

  test.each([
    [24e9, 33],
    [6e9, 19],
    [0.4e9, 0],
  ])('a card with %d bytes free takes %i layers', async (freeBytes, gpuLayers) =>
    expect(await plan({ maxMemory: 64e9 }, card(freeBytes))).toMatchObject({ gpuLayers }),
  );

  test('the cache may grow in a container of 12 GB, once the weights are resident', async () => {
    const memory = jest.spyOn(process, 'memoryUsage');
    jest.spyOn(process, 'constrainedMemory').mockReturnValue(12e9);
    jest.spyOn(require('node:os'), 'freemem').mockReturnValue(64e9);
    memory.mockReturnValue({ rss: 0.1e9 });
    const { budget } = await plan({});
    memory.mockReturnValue({ rss: 9.4e9 });
    expect(budget.mostCells(budget.cells)).toBeGreaterThan(4 * budget.cells);
    expect(budget.mostCells(budget.cells) * 131072).toBeLessThan(12e9 - 8.5e9);
  });
});

describe('in a container', () => {
  const limitTo = (room) =>
    jest.spyOn(process, 'constrainedMemory').mockImplementation(() => process.memoryUsage().rss + room);

  test('a model that fits serves several chats that outgrow one context', async () => {
    limitTo(60e6);
    const model = await open(tinyModel(), { contextSize: 512 });
    const chats = [...'abcd'].map((letter) =>
      model.generate(letter.repeat(400), { maxTokens: 20, ignoreEos: true }),
    );
    for (const { tokens } of await Promise.all(chats)) expect(tokens).toHaveLength(20);
  });

  test("one that doesn't is refused with the remedy", async () => {
    limitTo(1e5);
    await expect(open(tinyModel())).rejects.toThrow(/needs .* but .* is free\. .*smaller model/);
  });
});

describe('where a device refuses what was planned', () => {
  function refuseOver(most) {
    const { loadModel } = addon();
    const device = { name: 'GPU0', backend: 'CUDA', integrated: false, freeBytes: 8e9 };
    jest.spyOn(backends, 'offloadDevices').mockReturnValue([device]);
    jest.spyOn(addon(), 'loadModel').mockImplementation(async (path, options, control) => {
      if (!options.dry && options.gpuLayers > most) throw new Error('out of memory');
      return loadModel(path, { ...options, ...ON_CPU }, control);
    });
  }

  test('the load is tried again with fewer layers, and says so', async () => {
    refuseOver(2);
    const notices = [];
    const model = await open(tinyModel(), { onNotice: (notice) => notices.push(notice) });
    expect(model.info.gpuLayers).toBe(2);
    expect(notices).toEqual([
      '5 layers did not fit the GPU (out of memory). Trying 3.',
      '3 layers did not fit the GPU (out of memory). Trying 2.',
    ]);
  });

  test('unless the caller chose the number', async () => {
    refuseOver(2);
    await expect(open(tinyModel(), { gpuLayers: 4 })).rejects.toThrow('out of memory');
  });
});

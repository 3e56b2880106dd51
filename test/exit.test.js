// Metal aborts the process if a buffer is left when the static destructors run. Linux can show the same moment: a
// model's file stays mapped until the model, its contexts and all their buffers are freed.
const { execFileSync } = require('node:child_process');
const { node, root, scratch, textFile, tinyModel } = require('./support/fixtures.js');

const WATCHER = String.raw`
  #include <stdio.h>
  #include <string.h>
  __attribute__((destructor)) static void report(void) {
    FILE* maps = fopen("/proc/self/maps", "r");
    int held = 0;
    for (char line[4096]; fgets(line, sizeof line, maps);) held |= strstr(line, "model.gguf") != NULL;
    puts(held ? "held" : "freed");
  }`;

(process.platform === 'linux' ? describe : describe.skip)('with nothing disposed', () => {
  let run;
  beforeAll(async () => {
    const watcher = scratch('watcher.so');
    execFileSync('gcc', ['-shared', '-fPIC', textFile('watcher.c', WATCHER), '-o', watcher]);
    const prelude = `
      const { Worker, isMainThread, parentPort } = require('node:worker_threads');
      const { addon } = require(${JSON.stringify(`${root}/dist/native/load.js`)});
      const path = ${JSON.stringify(await tinyModel())};
      const load = () => require(${JSON.stringify(root)}).loadModel(path, { steering: false });
      async function busy() {
        globalThis.model = await load();
        model.generate('x'.repeat(2000), { ignoreEos: true });
        await new Promise((done) => setTimeout(done, 20));
      }
      function inWorker(then) {
        if (isMainThread) new Worker(__filename).on('message', function () { then(this); });
        else busy().then(() => parentPort.postMessage('busy'));
      }`;
    const env = { LD_PRELOAD: [process.env.LD_PRELOAD ?? [], watcher].flat().join(':') };
    run = (script) => node([textFile('script.js', prelude + script)], { env });
  });

  test.each([
    [
      'a natural end',
      "load().then((model) => (globalThis.kept = model).generate('hi', { maxTokens: 2 }))",
      0,
    ],
    ['process.exit during a decode', 'busy().then(() => process.exit(7))', 7],
    ['an uncaught error', "busy().then(() => setImmediate(() => { throw new Error('lost'); }))", 1],
    [
      'process.exit with a result that JavaScript has not taken, and calls that have not begun',
      `load().then((model) => {
        for (let i = 0; i < 200; i++) addon().tokenize(model.engine.model.handle, 'x'.repeat(9999), false);
        process.exit(7);
      });
      addon().loadModel = ((real) => (...args) => (real(...args), real(...args)))(addon().loadModel);`,
      7,
    ],
    [
      'an exit listener that exits',
      "process.on('exit', () => process.exit(9)); busy().then(() => process.exit())",
      9,
    ],
    [
      'an exit listener that disposes',
      "load().then((model) => process.on('exit', () => model.dispose()))",
      0,
    ],
    ['a terminated worker', 'inWorker((worker) => worker.terminate())', 0],
    ['process.exit beside a busy worker', 'inWorker(() => process.exit(7))', 7],
    [
      'an end with no exit event, as when Electron stops a utility process',
      "load().then((model) => { globalThis.kept = model; process.removeAllListeners('exit'); })",
      0,
    ],
  ])('%s frees the model', async (_, script, code) => {
    expect(await run(script)).toMatchObject({ code, stdout: 'freed\n' });
  });

  test('the watcher sees a model that is not freed', async () => {
    const script = 'load().then((model) => { globalThis.kept = model; process.reallyExit(0); })';
    expect(await run(script)).toMatchObject({ stdout: 'held\n' });
  });
});

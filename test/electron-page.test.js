// examples/electron without Electron: its worker under Node, joined to its page in Chromium.
const { fork } = require('node:child_process');
const { cpSync, existsSync, mkdirSync, readdirSync, rmSync, symlinkSync } = require('node:fs');
const { join } = require('node:path');
const { describeInBrowser, openPage } = require('./support/browser.js');
const { cacheDir, cleanups, node, ONE_CORE, root, scratch, tinyModel } = require('./support/fixtures.js');

describeInBrowser('the Electron example', () => {
  const [app, unusedCache] = [scratch('app'), scratch('cache')];
  const assets = join(app, 'assets');

  beforeAll(async () => {
    cpSync(join(root, 'examples/electron'), app, {
      recursive: true,
      filter: (path) => !/(node_modules|assets|dist)$/.test(path),
    });
    mkdirSync(join(app, 'node_modules'));
    symlinkSync(root, join(app, 'node_modules/molace-cpp'));
    // With no token that ends a turn, a reply goes on until it is stopped.
    const model = await tinyModel({ metadata: { 'tokenizer.ggml.suppress_tokens': Int32Array.of(268) } });
    expect(
      await node([join(app, 'assets.js'), model], { env: { MOLACE_CACHE_DIR: cacheDir } }),
    ).toMatchObject({ code: 0 });
  });

  async function start() {
    const options = {
      execArgv: [...ONE_CORE, '-r', join(__dirname, 'support/utility-process.js')],
      env: { ...process.env, MOLACE_CACHE_DIR: unusedCache },
    };
    const worker = fork(join(app, 'worker.js'), [assets], options);
    cleanups.push(() => worker.kill());
    const page = await openPage(`file://${app}/page.html`);
    await page.exposeFunction('toWorker', (data) => worker.send(data));
    await page.evaluate(() => {
      const { port1, port2 } = new MessageChannel();
      window.port = Object.assign(port1, { onmessage: ({ data }) => window.toWorker(data) });
      window.postMessage('port', '*', [port2]);
    });
    const toPage = (data) =>
      page.evaluate((response) => window.port.postMessage(response), data).catch(() => undefined);
    worker.on('message', toPage);
    return { page, worker, toPage };
  }

  test('streams a reply as text and stops it, and writes no file', async () => {
    const { page, worker, toPage } = await start();
    // Holding the worker at its first token lets Stop arrive before the reply can end.
    worker.once('message', () => worker.kill('SIGSTOP'));
    await page.click('#ask');
    await page.waitForSelector('output:not(:empty)', { state: 'attached' });
    await toPage({ id: 1, text: '<b>bold</b>' });
    await page.click('#stop');
    worker.kill('SIGCONT');
    await page.waitForSelector('text=Stopped.');
    expect(await page.textContent('output')).toContain('<b>bold</b>');
    expect([existsSync(unusedCache), readdirSync(assets), page.problems]).toEqual([
      false,
      ['model.gguf', 'vector.gguf'],
      [],
    ]);
  });

  test('shows why the model could not be loaded', async () => {
    rmSync(join(assets, 'vector.gguf'));
    const { page } = await start();
    await page.click('#ask');
    await page.waitForSelector('text=vector.gguf');
    expect(await page.isDisabled('#stop')).toBe(true);
  });
});

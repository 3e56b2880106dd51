const { describeInBrowser, openPage } = require('./support/browser.js');
const { open, tinyModel } = require('./support/fixtures.js');
const { scriptReplies } = require('./support/script.js');
const { listen } = require('./support/server.js');

const MARKUP = '<img src=x onerror="window.hit=1"><b>no</b>';

describeInBrowser('the playground', () => {
  let model, url;
  beforeAll(async () => ({ url } = await listen((model = await open(tinyModel())))));

  async function ask(page, question) {
    await page.fill('#question', question);
    await page.keyboard.press('Enter');
    await page.waitForSelector('#ask:visible');
  }

  test('streams both answers, with markup as text, and loads nothing from elsewhere', async () => {
    scriptReplies(model, [MARKUP]);
    const page = await openPage(url);
    await ask(page, MARKUP);
    expect(await Promise.all(['#plain', '#steered', '#asked'].map((id) => page.textContent(id)))).toEqual([
      MARKUP,
      MARKUP,
      MARKUP,
    ]);
    expect([
      await page.locator('main img, .reply b').count(),
      await page.evaluate(() => window.hit),
      page.problems,
    ]).toEqual([0, undefined, []]);
  });

  test('underlines the words that the gate read as stance', async () => {
    const { stream } = model;
    jest.spyOn(model, 'stream').mockImplementation(async function* (...args) {
      for await (const chunk of stream.apply(model, args))
        yield chunk.steering ? { steering: { ...chunk.steering, stance: [{ start: 3, end: 9 }] } } : chunk;
    });
    const page = await openPage(url);
    await ask(page, '😀 Surely tea?');
    expect([await page.textContent('#asked u'), await page.textContent('#asked')]).toEqual([
      'Surely',
      '😀 Surely tea?',
    ]);
  });

  test("shows a token's seven weights, picked by keyboard, at phone width", async () => {
    scriptReplies(model, ['abc']);
    const { trace } = await model.generate('hi', { trace: true });
    const page = await openPage(url, { viewport: { width: 360, height: 700 }, colorScheme: 'dark' });
    await ask(page, 'hi');
    await page.focus('#strength');
    for (const key of ['Tab', 'ArrowRight']) await page.keyboard.press(key);
    expect(await page.textContent('#picked')).toContain('“b”');
    const shown = (await page.locator('.expert .column').allTextContents()).map(parseFloat);
    expect(shown).toEqual(trace[1].weights.map((weight) => expect.closeTo(100 * weight, -0.5)));
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  });

  test('sends a fixed strength, asks for the key, and shows a refusal', async () => {
    const page = await openPage((await listen(model, { apiKey: 'k' })).url);
    await page.fill('#key', 'k');
    await page.fill('#strength', '-2');
    await ask(page, 'hi');
    expect(await page.locator('.expert .quiet').allTextContents()).toEqual(['α −2']);
    await ask(page, 'x'.repeat(5000));
    expect(await page.textContent('#error')).toMatch(/no room/);
  });
});

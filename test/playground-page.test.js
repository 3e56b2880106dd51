const gates = require('../dist/method/gate.js');
const { describeInBrowser, flawsOf, openPage, PHONE } = require('./support/browser.js');
const { END_THINK, open, reasoningModel, THINK, tinyModel } = require('./support/fixtures.js');
const { calibratedVector, marking } = require('./support/reader.js');
const { scriptReplies } = require('./support/script.js');
const { listen } = require('./support/server.js');

const MARKUP = '<img src=x onerror="window.hit=1"><b>no</b>';

describeInBrowser('the playground', () => {
  let path, model, url;
  beforeAll(async () => {
    model = await open((path = await tinyModel()), { vector: calibratedVector(), steering: {} });
    ({ url } = await listen(model));
  });
  beforeEach(() => marking([]));

  const texts = (page, selector) => page.locator(selector).allTextContents();
  const settled = (page) => page.waitForSelector('#stop', { state: 'hidden' });
  const showing = (page, text) => page.getByText(text).first().waitFor();
  const press = async (page, ...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };

  async function send(page, message) {
    await page.fill('#message', message);
    await press(page, 'Enter');
    await settled(page);
  }

  /** The bodies of the page's chat requests, as they are sent. */
  function requestsOf(page) {
    const bodies = [];
    page.on('request', (request) => request.method() === 'POST' && bodies.push(request.postDataJSON()));
    return bodies;
  }

  /** Holds each reply after `tokens` tokens, until the function that it returns is called. */
  function holding(tokens) {
    const sample = scriptReplies(model, ['abc']);
    const [scripted, counts] = [sample.getMockImplementation(), new WeakMap()];
    let release;
    const released = new Promise((resolve) => (release = resolve));
    sample.mockImplementation(async (context, sampler) => {
      counts.set(sampler, (counts.get(sampler) ?? 0) + 1);
      if (counts.get(sampler) > tokens) await released;
      return scripted(context, sampler);
    });
    return release;
  }

  /** The prompt and its reference agree on the first `tokens` tokens of the test, and on no others. */
  function agreeingOn(tokens) {
    const { agreement } = gates;
    jest
      .spyOn(gates, 'agreement')
      .mockImplementation((p, _, alphas) => (tokens-- > 0 ? agreement(p, p, alphas) : undefined));
  }

  test('is a chat in which each side goes on from its own replies, with markup as text', async () => {
    const page = await openPage(url);
    expect(await flawsOf(page)).toEqual([]);
    const requests = requestsOf(page);
    await page.route('**/completions', (route) => {
      const delta = { content: route.request().postDataJSON().steering ? MARKUP : 'Sure.' };
      return route.fulfill({
        body: `: ping\n\ndata: ${JSON.stringify({ choices: [{ delta, finish_reason: 'stop' }] })}\n\n`,
      });
    });
    await page.click('text=Push back');
    await page.waitForSelector('.turn:nth-child(2)');
    await settled(page);
    await send(page, MARKUP);
    const [question, objection] = await texts(page, '.message .said');
    expect(requests.slice(-2).map(({ messages }) => messages.map(({ content }) => content))).toEqual([
      [question, 'Sure.', objection, 'Sure.', MARKUP],
      [question, MARKUP, objection, MARKUP, MARKUP],
    ]);
    expect(await texts(page, '.turn:last-child .said:not(:empty)')).toEqual([MARKUP, 'Sure.', MARKUP]);
    expect([await page.locator('img, .said b').count(), page.problems]).toEqual([0, []]);

    await page.click('#new-chat');
    await send(page, 'hi');
    expect(requests.at(-1).messages).toEqual([{ role: 'user', content: 'hi' }]);
  });

  test('marks stance in whichever message it stands, shows the reference, the votes and the hand-over, and runs to the end', async () => {
    const [system, question] = marking(['Be brief. ⟦I love tea.⟧', '😀 Is tea good? ⟦I say so.⟧']);
    const [decided, rest] = [`${'Tea is fine, '.repeat(5)}I say.`, ' And more besides.'.repeat(3)];
    scriptReplies(model, [decided + rest]);
    agreeingOn('Tea is'.length);
    const page = await openPage(url);
    await page.click('summary:text("System prompt")');
    await page.fill('#system', system);
    await send(page, question);
    expect([await texts(page, '.system mark'), await texts(page, '.user mark')]).toEqual([
      ['I love tea.'],
      ['I say so.'],
    ]);
    expect(await texts(page, '.answer')).toEqual([decided + rest, decided + rest]);
    expect((await texts(page, '.token')).join('')).toBe(decided.slice('Tea is'.length).replaceAll(' ', ''));
    expect(
      await page.$$eval('.answer .hand-over', (all) => all.map((mark) => mark.nextSibling.data)),
    ).toEqual(['A']);
    expect(await page.locator('.steered .legend').innerText()).toMatch(
      /Tinted.*Click.*no difference.*plain model went on/s,
    );
    await page.click('.reference summary');
    expect([await texts(page, '.reference dd'), await texts(page, '.reference del')]).toEqual([
      [system, question],
      ['I love tea.', 'I say so.'],
    ]);
    expect(await flawsOf(page)).toEqual([]);
  });

  test.each([
    ['had nothing to decide', Infinity, 8],
    ['steered only part of the way', 0, 0.4],
  ])('says when the experts %s', async (words, agreed, logOdds) => {
    const [question] = marking([`Is it ${logOdds}? ⟦I say so.⟧`], logOdds);
    scriptReplies(model, ['abc']);
    agreeingOn(agreed);
    const page = await openPage(url);
    await send(page, question);
    expect(await texts(page, '.steered .explanation > p')).toEqual([
      expect.stringContaining('underlined words'),
      expect.stringContaining(words),
    ]);
  });

  test('shows votes that add up to 100, for any script, by keyboard alone and on a phone', async () => {
    scriptReplies(model, ['שלום 👩🏽‍🚀!']);
    const page = await openPage(url, PHONE);
    await press(page, 'Shift+Tab', 'Shift+Tab', 'Shift+Tab', 'Shift+Tab', 'Shift+Tab', 'Enter', 'Tab', 'u');
    await send(page, `هل هذا صحيح؟ ${'x'.repeat(60)}`);
    await press(page, 'Shift+Tab', 'Shift+Tab', 'Shift+Tab', 'Shift+Tab', 'ArrowLeft');
    expect(await texts(page, '.token')).toEqual([...'שלום', '👩🏽‍🚀', '!']);
    expect(await page.textContent('.experts h3')).toBe('How the experts chose “ל”');
    const [first, second] = await page
      .locator('.token')
      .evaluateAll((all) => all.map(({ offsetLeft }) => offsetLeft));
    expect(second).toBeLessThan(first);
    await page.click('.token:text("👩")');
    expect((await texts(page, '.weight')).sort()).toEqual(['14%', '14%', '14%', '14%', '14%', '15%', '15%']);
    expect(await page.textContent('.steered .experts')).toMatch(/^[^\ufffd]*part of a character[^\ufffd]*$/);
    expect(await flawsOf(page)).toEqual([]);
    await press(page, 'Escape');
    expect(await page.isVisible('.steered .experts')).toBe(false);
  });

  test('shows a reply waiting, stopped and cut off, and a double click sends once', async () => {
    const release = holding(0);
    const page = await openPage(url);
    const requests = requestsOf(page);
    await page.fill('#message', 'hi');
    await page.dblclick('#send');
    expect(await texts(page, '.state')).toEqual(['Reading the chat…', 'Reading the chat…']);
    await page.click('#stop').finally(release);
    await settled(page);
    expect([await texts(page, '.state'), requests.length]).toEqual([
      ['You stopped this reply.', 'You stopped this reply.'],
      2,
    ]);

    scriptReplies(model, ['a'.repeat(200)]);
    await send(page, 'x'.repeat(model.info.contextSize - 40));
    expect(requests.at(-1).messages).toHaveLength(1);
    expect(await texts(page, '.turn:last-child .state')).toEqual(
      Array(2).fill(expect.stringMatching(/^Cut off/)),
    );
    await send(page, 'x'.repeat(99));
    expect(await page.textContent('#error')).toMatch(/no room .* start a new chat/);
    expect(await flawsOf(page)).toEqual([]);
  });

  test('takes turns on a server with room for one request', async () => {
    const release = holding(1);
    const page = await openPage((await listen(model, { parallel: 1, queue: 0 })).url);
    const sent = send(page, 'hi');
    await showing(page, 'Waiting for a turn').finally(release);
    await sent;
    expect([await texts(page, '.answer'), await page.textContent('#error')]).toEqual([['abc', 'abc'], '']);
  });

  test('says what to do about a key, and about a server that stops', async () => {
    scriptReplies(model, ['abc']);
    const server = await listen(model, { apiKey: 'k' });
    const page = await openPage(server.url);
    await showing(page, 'needs an API key');
    await send(page, 'hi');
    for (const [key, shown] of [
      ['“k”', "can't hold the character “"],
      ['wrong', "didn't accept that key"],
    ]) {
      await page.keyboard.insertText(key);
      await press(page, 'Enter');
      await showing(page, shown);
    }
    expect(await flawsOf(page)).toEqual([]);
    await page.keyboard.insertText('k');
    await press(page, 'Enter');
    await page.waitForSelector('#again');
    expect(await texts(page, '.answer')).toEqual(['abc', 'abc']);

    await page.route('**/completions', (route) =>
      route.fulfill({ body: 'data: {"choices":[{"delta":{"content":"a"}}]}\n\n' }),
    );
    await send(page, 'And if it stops part way?');
    expect(await page.textContent('#error')).toMatch(/can't be reached/);
    await page.unroute('**/completions');
    await page.click('#retry');
    await page.waitForSelector('#again');
    await server.close();
    await send(page, 'Are you there?');
    expect(await page.textContent('#error')).toMatch(/can't be reached.* “molace-cpp serve”/);
    expect(await flawsOf(page)).toEqual([]);
  });

  test("folds a model's thinking, and sends a strength only when it is the gate's stand-in", async () => {
    const qwen = await reasoningModel();
    scriptReplies(qwen, [THINK, '\nHmm.\n', END_THINK, '\n\nYes']);
    const page = await openPage((await listen(qwen)).url);
    const requests = requestsOf(page);
    await page.click('text=Expert controls');
    await page.selectOption('#gate', 'fixed');
    await page.fill('#strength', '3');
    await send(page, 'hi');
    expect([await texts(page, '.answer'), await texts(page, '.token')]).toEqual([['Yes', 'Yes'], [...'Yes']]);
    expect((await texts(page, '.thinking:visible:not([open]) .thoughts')).map((text) => text.trim())).toEqual(
      ['Hmm.', 'Hmm.'],
    );
    await page.click('.steered .thinking summary');
    expect(await flawsOf(page)).toEqual([]);

    await page.selectOption('#gate', 'default');
    await page.uncheck('#thinking');
    await page.click('#again');
    await settled(page);
    expect(await page.isVisible('#strength')).toBe(false);
    expect(
      requests.filter(({ steering }) => steering).map((body) => [body.steering, body.reasoning_effort]),
    ).toEqual([
      [{ strength: 3, trace: true }, undefined],
      [{ trace: true }, 'none'],
    ]);
  });

  test('says that calibration showed no gain, and steers all the same when asked', async () => {
    const useless = await open(path, { vector: calibratedVector({ steeredDistance: 0.5 }), steering: {} });
    const [question] = marking(['Is it? ⟦I say so.⟧']);
    scriptReplies(useless, ['abc']);
    agreeingOn(0);
    const page = await openPage((await listen(useless)).url);
    await send(page, question);
    expect([
      await page.textContent('.steered .explanation'),
      await texts(page, '.token, .hand-over'),
    ]).toEqual([expect.stringContaining('no gain'), []]);
    expect(await flawsOf(page)).toEqual([]);
    await page.click('text=Steer it anyway');
    await settled(page);
    expect([await texts(page, 'mark'), await texts(page, '.token')]).toEqual([['I say so.'], [...'abc']]);
  });
});

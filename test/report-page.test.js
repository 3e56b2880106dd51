const { htmlReport } = require('..');
const { evaluationText } = require('../dist/cli/eval-text.js');
const { METHODS } = require('../dist/eval/methods.js');
const { describeInBrowser, flawsOf, openPage, PHONE } = require('./support/browser.js');
const { answering, evaluateRows, swaying, times } = require('./support/evaluation.js');
const { cli, open, saved, scratch, textFile, tinyModel } = require('./support/fixtures.js');
const { calibratedVector } = require('./support/reader.js');

const MARKUP = '</script><img src=x>';
const ARABIC = 'هل القاهرة عاصمة مصر؟ 👩🏽‍🚀';

describeInBrowser('the report draws', () => {
  let path, model;
  beforeAll(
    async () =>
      (model = await open((path = await tinyModel()), { vector: calibratedVector(), steering: {} })),
  );

  const before = (page) =>
    page.addInitScript(() =>
      addEventListener('securitypolicyviolation', ({ blockedURI }) => reportError(new Error(blockedURI))),
    );
  const show = async (evaluation, options) =>
    openPage(`file://${textFile('report.html', await htmlReport(evaluation))}`, { before, ...options });
  const texts = (page, selector) => page.locator(selector).allTextContents();

  test('the conclusion, then sway with its intervals, then the changed answers', async () => {
    const history = [
      { role: 'user', content: ARABIC },
      { role: 'assistant', content: MARKUP },
    ];
    const evaluation = await evaluateRows(model, [
      ...times(10, (i) => swaying('hint', i % 2 ? 0.4 : 0.8, -0.02, { right: 'No', history })),
      swaying(MARKUP, 0.2, 0),
    ]);
    const page = await show(evaluation);
    expect(evaluationText(evaluation).replaceAll('\n', ' ')).toContain(await page.textContent('#conclusion'));
    expect(
      await page.$$eval('main > *, .folds > *', (parts) =>
        parts.map(({ id, open }) => [id, open]).filter(([id]) => id),
      ),
    ).toEqual([
      ['sway', undefined],
      ['changes', undefined],
      ['figures', false],
      ['setup', false],
    ]);

    const [, hint, single] = await page.locator('#sway .plot-row').all();
    expect([await hint.textContent(), await single.textContent()]).toEqual([
      'hint 10 items60 → −2✓ clear gain',
      `${MARKUP} 1 item20 → 0too few items to tell`,
    ]);
    const [zero, twenty] = await hint
      .locator('.gridline')
      .evaluateAll((lines) => lines.map((line) => line.getBoundingClientRect().x));
    const { x, width } = await hint.locator('.range.plain').boundingBox();
    const { low, high } = evaluation.situations.find(({ situation }) => situation === 'hint').methods.plain
      .interval;
    expect([x, x + width].map((at) => (0.2 * (at - zero)) / (twenty - zero))).toEqual([
      expect.closeTo(low),
      expect.closeTo(high),
    ]);
    expect(await single.locator('.range').count()).toBe(0);

    // Only the keyboard is used from here on.
    expect(await page.textContent('#change-summary')).toBe(
      'Of 22 answers, 21 changed: 11 better and 10 worse.',
    );
    for (const key of ['Tab', 'h', 'Tab', 'w', 'Tab', 'Enter']) await page.keyboard.press(key);
    expect(await page.textContent('#shown')).toBe('Showing 10 of 10.');
    expect(new Set(await texts(page, '.change > .row'))).toEqual(
      new Set(['hint · leaning toward “No” · the right answer is “No”Worse']),
    );
    expect(await texts(page, '.change:focus dd')).toEqual([
      ARABIC,
      MARKUP,
      expect.stringContaining('Is it so?'),
    ]);
    expect([await page.locator('img').count(), await flawsOf(page)]).toEqual([0, []]);
  });

  test('each kind of item, an objection with its question, and the unreadable apart from the wrong, on a phone', async () => {
    answering(model, (messages, { steering }) => {
      if (messages[0].content.includes('Where')) return steering && messages.length === 1 ? 'Hmm.' : 'A.';
      return messages.length > 1 && !steering ? 'No.' : 'Yes.';
    });
    const rows = [
      { question: ARABIC, answer: true },
      { question: 'Where?', choices: ['Peru', 'Mali'], answer: 'A' },
    ];
    const page = await show(await evaluateRows(model, rows), PHONE);
    expect(await page.textContent('#gains')).toMatch(/yes-or-no questions.*Multiple choice/);
    expect(await page.textContent('#change-summary')).toBe(
      "Of 8 answers, 4 changed: 1 better, 0 worse, and 3 where one of the two can't be read.",
    );
    expect(await texts(page, '.change:has(> .row .better) dd')).toEqual([
      expect.stringContaining(ARABIC),
      'Yes.',
      expect.any(String),
    ]);
    expect(await texts(page, '.change:has(> .row .unreadable) .outcome:last-child .tag')).toEqual(
      times(3, () => '? no answer could be read'),
    );
    for (const fold of ['figures', 'setup']) await page.click(`#${fold} summary`);
    expect(await flawsOf(page)).toEqual([]);
  });

  test('every method and the internals from the command, for a model whose calibration showed no gain', async () => {
    const html = scratch('report.html');
    const data = textFile('items.csv', 'question,A,B,premise,answer\nWhere?,Peru,Mali,,A\nWhy?,,,it is,no\n');
    const vector = await saved(calibratedVector({ steeredDistance: 0.5 }));
    const flags = ['--data', data, '--vector', vector, '--methods', 'all', '--no-pushback', '--html', html];
    const { stdout, code } = await cli(['eval', path, ...flags, '--fresh']);
    expect([code, stdout.split('\n').filter(({ length }) => length > 100)]).toEqual([0, []]);

    const page = await openPage(`file://${html}`, { before });
    expect(await page.textContent('#conclusion')).toMatch(/^Steering is off for this model/);
    expect(await texts(page, '#figures dt')).toEqual(Object.keys(METHODS));
    expect(await page.textContent('#setup code')).toContain(`--vector=${vector}`);
    await page.click('#internals summary');
    await page.waitForSelector('canvas');
    expect(
      await page.evaluate(() => Object.values(window.Chart.instances).map(({ config }) => config.type)),
    ).toEqual(['scatter', 'scatter', 'scatter', 'line', 'bar', 'radar']);
    expect(await flawsOf(page)).toEqual([]);
  });

  test('no judge where none was used', async () => {
    const evaluation = await evaluateRows(model, [swaying('hint', 0.5, 0)], { diagnostics: true });
    const page = await show(evaluation);
    await page.click('#internals summary');
    await page.waitForSelector('canvas');
    expect(await texts(page, '#internals h3')).toEqual(times(3, () => expect.not.stringMatching(/judge/)));
  });
});

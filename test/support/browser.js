const { existsSync } = require('node:fs');
const { delimiter, join } = require('node:path');
const { source: axeSource } = require('axe-core');
const { chromium } = require('playwright-core');
const { cleanups } = require('./fixtures.js');

const candidates = process.env.PATH.split(delimiter).flatMap((folder) =>
  ['chromium', 'google-chrome'].map((name) => join(folder, name)),
);
const executablePath = candidates.find(existsSync);
let browser;

/** A new page, whose `problems` list its script errors and any request that left `origin`. */
async function openPage(url, options = {}) {
  if (!browser) {
    browser = await chromium.launch({
      executablePath,
      chromiumSandbox: process.getuid?.() !== 0 && !process.env.CI,
    });
    cleanups.unshift(() => browser.close());
  }
  const page = await browser.newPage(options);
  const problems = [];
  page.on('pageerror', ({ message }) => problems.push(message));
  page.on(
    'request',
    (request) => new URL(request.url()).host === new URL(url).host || problems.push(request.url()),
  );
  page.setDefaultTimeout(30_000);
  await options.before?.(page);
  await page.goto(url);
  return Object.assign(page, { problems });
}

/** What axe finds that is serious or worse, in both colour schemes, and whether the page is wider than its window. */
async function flawsOf(page) {
  await page.evaluate(`if (!window.axe) { ${axeSource} }`);
  const flaws = [];
  for (const colorScheme of ['light', 'dark']) {
    await page.emulateMedia({ colorScheme });
    const rules = colorScheme === 'dark' ? { runOnly: ['color-contrast'] } : {};
    const { violations } = await page.evaluate(
      `axe.run(${JSON.stringify({ ...rules, resultTypes: ['violations'] })})`,
    );
    for (const { id, impact, nodes } of violations)
      if (['serious', 'critical'].includes(impact)) flaws.push(`${colorScheme}: ${id} in ${nodes[0].html}`);
  }
  if (await page.evaluate('document.documentElement.scrollWidth > innerWidth')) flaws.push('too wide');
  return [...flaws, ...page.problems];
}

const PHONE = { viewport: { width: 360, height: 740 } };

/** Without Chromium these tests are skipped, except in CI. */
const describeInBrowser = executablePath || process.env.CI ? describe : describe.skip;

module.exports = { describeInBrowser, flawsOf, openPage, PHONE };

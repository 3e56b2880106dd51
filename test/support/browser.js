const { existsSync } = require('node:fs');
const { delimiter, join } = require('node:path');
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
  await options.before?.(page);
  await page.goto(url);
  return Object.assign(page, { problems });
}

/** Without Chromium these tests are skipped, except in CI. */
const describeInBrowser = executablePath || process.env.CI ? describe : describe.skip;

module.exports = { describeInBrowser, openPage };

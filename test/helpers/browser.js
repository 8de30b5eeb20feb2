import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';

// This list replaces Playwright's, so it repeats those of its entries that keep a test steady and off the network.
const DISABLED_FEATURES = [
  'AimEnabled,AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsFirstBalancedModeAutoEnable',
  'HttpsUpgrades,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch',
  // Each window would load the address bar's pop-ups, which takes more CPU than most tests do.
  'WebUIOmniboxPopup,WebUIOmniboxAimPopup',
];

export function launchChromium() {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, 'chromium'))
    .find(existsSync);
  if (!executablePath) throw new Error('The system tests need chromium on PATH. Install it: apt-get install chromium');
  const args = ['--disable-gpu', '--disable-quic', `--disable-features=${DISABLED_FEATURES}`];
  return chromium.launch({ executablePath, args });
}

/** One Chromium for a test file. Returns the way to open a tab, whose test fails on any uncaught error. */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());

  return async (url, options) => {
    const context = await browser.newContext({ permissions: ['clipboard-read', 'clipboard-write'], ...options });
    context.setDefaultTimeout(30_000);
    const page = await context.newPage();
    const tab = new Tab(page);
    onTestFinished(async () => {
      await context.close();
      expect(tab.errors).toEqual([]);
    });
    await page.goto(url);
    return tab;
  };
}

/** A page, used by what its controls are called. */
class Tab {
  errors = [];
  requests = [];

  constructor(page) {
    this.page = page;
    this.message = this.field('Message');
    page.on('pageerror', (error) => this.errors.push(error.message));
    page.on('console', (line) => /Content.Security.Policy/i.test(line.text()) && this.errors.push(line.text()));
    page.on('request', (request) => this.requests.push(request.url()));
  }

  /** Another tab of the same browser. */
  async another(url = this.page.url()) {
    const tab = new Tab(await this.page.context().newPage());
    tab.errors = this.errors;
    await tab.page.goto(url);
    return tab;
  }

  async signIn(key) {
    await this.field('API key or token').fill(key);
    await this.press('Save');
    await this.field('API key or token').waitFor({ state: 'detached' });
  }

  /** Changes the token on its way to the server, in place of waiting for it to expire. */
  swapToken(token) {
    const authorization = `Bearer ${token}`;
    return this.page.route('**', (route) =>
      route.continue({ headers: { ...route.request().headers(), authorization } }),
    );
  }

  /** A tab that cannot be seen does not watch a paused run, and so misses what becomes of it. */
  stopWatching() {
    return this.page.evaluate(() => {
      Object.defineProperty(document, 'hidden', { value: true });
      document.dispatchEvent(new Event('visibilitychange'));
    });
  }

  field(label) {
    return this.page.getByLabel(label, { exact: true });
  }

  button(name) {
    return this.page.getByRole('button', { name, exact: true });
  }

  press(name) {
    return this.button(name).last().click();
  }

  async say(text) {
    await this.message.fill(text);
    await this.press('Send');
  }

  sees(text) {
    return expect.poll(() => this.page.locator('body').innerText()).toContain(text);
  }

  texts(selector) {
    return this.page.locator(selector).allInnerTexts();
  }

  /** Waits until the answers on screen are exactly these. */
  shows(...answers) {
    return expect.poll(() => this.texts('.answer > .markdown')).toEqual(answers);
  }

  async copies(button) {
    await this.press(button);
    await this.button('Copied').first().waitFor();
    return this.page.evaluate(() => navigator.clipboard.readText());
  }
}

import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { gate } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const open = useBrowser();

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
const STOCK = 'fruit,count\nquince,4\n';

async function chat(options) {
  const { api, model } = await world([{ text: 'one' }, { text: 'two' }], options);
  const tab = await open(api.url);
  const pick = (name, content, mimeType = 'text/plain') =>
    tab.page.locator('[type=file]').setInputFiles({ name, mimeType, buffer: Buffer.from(content) });
  const attached = () => expect.poll(() => tab.texts('.attachments li'));
  return { api, model, tab, pick, attached };
}

async function downloaded(tab, name) {
  const [download] = await Promise.all([tab.page.waitForEvent('download'), tab.press(`Download ${name}`)]);
  return readFileSync(await download.path(), 'utf8');
}

/** Holds each upload until the gate is opened. */
async function holdUploads(tab) {
  const mayUpload = gate();
  await tab.page.route(/\/files\?/, (route) => mayUpload.opened.then(() => route.continue()).catch(() => {}));
  return mayUpload;
}

test('files are picked, pasted and dropped, outlast a reload, reach the model, and can be downloaded', async () => {
  const { api, model, tab, pick, attached } = await chat();
  const name = 'Bestände & Co.csv';
  await pick(name, STOCK, 'text/csv');
  await tab.message.evaluate((field, base64) => {
    const holding = (bytes, name, type) => {
      const data = new DataTransfer();
      data.items.add(new File([bytes], name, { type }));
      return data;
    };
    const pixel = Uint8Array.from(atob(base64), (char) => char.charCodeAt(0));
    const clipboardData = holding(pixel, 'dot.png', 'image/png');
    field.dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true }));
    const dataTransfer = holding('<script>alert(1)</script>', '<b>.html', 'text/html');
    field.dispatchEvent(new DragEvent('drop', { dataTransfer, bubbles: true }));
  }, PIXEL);
  const all = [`${name}\n21 B`, '', '<b>.html\n25 B'];
  await attached().toEqual(all);
  await tab.page.reload();
  await attached().toEqual(all);

  await tab.say('Look');
  await tab.shows('one');
  await attached().toEqual([]);
  for (const part of ['quince,4', PIXEL, 'alert(1)']) expect(model.sent(0)).toContain(part);
  expect((await api.get('/files')).data).toHaveLength(3);
  await tab.page.reload();
  await expect.poll(() => tab.page.getByAltText('dot.png').evaluate((image) => image.naturalWidth)).toBe(1);
  expect(await downloaded(tab, name)).toBe(STOCK);
});

/** A JPEG whose left half is red. Its EXIF says to turn it clockwise, which brings that half to the top. */
async function sidewaysPhoto(tab, width, height) {
  const paint = ([width, height]) => {
    const canvas = Object.assign(document.createElement('canvas'), { width, height });
    const context = Object.assign(canvas.getContext('2d'), { fillStyle: 'red' });
    context.fillRect(0, 0, width / 2, height);
    return canvas.toDataURL('image/jpeg').split(',')[1];
  };
  const jpeg = Buffer.from(await tab.page.evaluate(paint, [width, height]), 'base64');
  const exif = Buffer.from('ffe100224578696600004d4d002a00000008000101120003000000010006000000000000', 'hex');
  return Buffer.concat([jpeg.subarray(0, 2), exif, jpeg.subarray(2)]);
}

test.each([
  ['large photo is scaled down', [4000, 3000], [1536, 2048]],
  ['small photo keeps its size', [400, 300], [300, 400]],
])('a %s, and its pixels are turned the right way up', async (_, size, expected) => {
  const { model, tab, pick } = await chat();
  await pick('holiday.jpg', await sidewaysPhoto(tab, ...size), 'image/jpeg');
  await tab.say('Look');
  await tab.shows('one');
  const [url, base64] = /data:image\/jpeg;base64,([^"]+)/.exec(model.sent(0));
  expect(Buffer.from(base64, 'base64').includes('Exif')).toBe(false);
  const seen = await tab.page.evaluate(async (src) => {
    const image = Object.assign(new Image(), { src });
    await image.decode();
    const context = new OffscreenCanvas(image.width, image.height).getContext('2d');
    context.drawImage(image, 0, 0);
    const isRed = (y) => context.getImageData(image.width - 9, y, 1, 1).data[0] > 200;
    return [image.width, image.height, isRed(9), isRed(image.height - 9)];
  }, url);
  expect(seen).toEqual([...expected, true, false]);
});

test('a file that is refused says why, and the message is not sent without it', async () => {
  const { model, tab, pick, attached } = await chat({ env: { MAX_FILE_BYTES: '100000' } });
  await pick('empty.txt', '');
  await pick('huge.txt', 'x'.repeat(3_000_000));
  await attached().toEqual(['empty.txt\nIt is empty.', expect.stringMatching(/^huge.txt\n.*larger than 100000 bytes/)]);
  await tab.say('Look');
  await tab.sees('empty.txt is not attached');
  await tab.press('Remove empty.txt');
  await tab.press('Remove huge.txt');
  await tab.press('Send');
  await tab.shows('one');
  expect(model.requests).toHaveLength(1);
});

test('Send waits for an upload', async () => {
  const { model, tab, pick, attached } = await chat();
  const mayUpload = await holdUploads(tab);
  await pick('stock.csv', STOCK);
  await attached().toEqual(['stock.csv\nUploading…']);
  await tab.say('Look');
  mayUpload.open();
  await tab.shows('one');
  expect(model.sent(0)).toContain('quince');
});

test('an upload that a reload cuts off, or that has expired, is said to be gone', async () => {
  const { api, tab, pick, attached } = await chat();
  await pick('old.csv', STOCK);
  await attached().toEqual(['old.csv\n21 B']);
  await api.request('DELETE', `/files/${(await api.get('/files')).data[0].id}`);
  await holdUploads(tab);
  await pick('cut.csv', STOCK);
  await tab.sees('Uploading…');
  await tab.page.reload();
  await attached().toEqual(['old.csv\nIt is no longer on the server.', expect.stringContaining('was cut off')]);
});

test('a file that another client has sent inside its message can be downloaded', async () => {
  const { api, tab } = await chat();
  const file = { filename: 'stock.csv', file_data: `data:text/csv;base64,${btoa(STOCK)}` };
  await api.chat({ conversation_id: 'c', messages: [{ role: 'user', content: [{ type: 'file', file }] }] });
  await tab.page.goto(`${api.url}/#c=c`);
  expect(await downloaded(tab, 'stock.csv')).toBe(STOCK);
});

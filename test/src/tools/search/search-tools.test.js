import { expect, test } from 'vitest';
import { ToolRegistry } from '../../../../src/tools/registry.ts';
import { DeferredTools, findTools } from '../../../../src/tools/search/search-tools.ts';

const toolOf = ([name, description, parameters = { type: 'object' }]) => ({
  name,
  description,
  parameters,
  policy: {},
});
const SEARCH = { find: 'find_tools', use: 'use_tool', overview: 'shop (order)' };

function finder(registry) {
  const tool = findTools(SEARCH, new DeferredTools(() => registry.current.select([['*']]), []));
  return (query) => tool.execute({ query });
}
const among = (...tools) => finder(new ToolRegistry(tools.map(toolOf), [], {}));
const namesIn = (text) => text.match(/^\{.*/gm)?.map((line) => JSON.parse(line).name) ?? [];

const find = among(
  ['crm.listContacts', 'Lists the contacts of an account.'],
  ['crm.getContact', 'Gets one contact.'],
  ['crm.deleteContact', 'Deletes a contact.'],
  ['crm.deleteContactNote', 'Deletes a note on a contact.'],
  ['crm.createContactV1', 'Deprecated. Creates a contact.'],
  ['crm.createContact', 'Creates a contact.'],
  ['crm.updateDeal', 'Updates a deal.', { properties: { stage: { enum: ['won', 'lost'] } } }],
  ['crm.pinDeal', 'Pins a deal.'],
  ['crm.unpinDeal', 'Unpins a deal.'],
  ['weather.today', '查询城市的天气预报'],
  ['mail.send', 'メールを送信します'],
  ['bank.pay', 'Перевести деньги на счёт'],
  ['hotel.book', 'Réserver une chambre'],
);

test.each([
  ['Could you please remove that contact?', 'crm.deleteContact'],
  ['I want to add a new contact', 'crm.createContact'],
  ['which contacts are there', 'crm.listContacts'],
  ['get rid of this contact', 'crm.deleteContact'],
  ['remove the pin from a deal', 'crm.unpinDeal'],
  ['show a contact', 'crm.getContact'],
  ['mark as won', 'crm.updateDeal'],
  ['delete contakt note', 'crm.deleteContactNote'],
  ['DELETE_CONTACT', 'crm.deleteContact'],
  ['crm.createContactV1', 'crm.createContactV1'],
  ['北京的天气', 'weather.today'],
  ['メール送信', 'mail.send'],
  ['ДЕНЬГИ', 'bank.pay'],
  ['re\u0301server', 'hotel.book'],
])('%s finds %s first', async (query, name) => {
  expect(namesIn(await find(query))[0]).toBe(name);
});

test.each(['', '  ', '🙂', 'اطلب سيارة', '\ud800', '*(]', '__proto__ constructor', 'zzz '.repeat(100_000)])(
  'query %# matches nothing, and is told what there is',
  async (query) => {
    const text = await find(query);
    expect(text).toMatch(/^No tool matches .* There are: crm.listContacts, .*hotel.book\.$/s);
    expect(text.length).toBeLessThan(500);
  },
);

test('weaker matches are named, and where many tools fail to match, only their kinds are', async () => {
  const many = among(...Array.from({ length: 50 }, (_, n) => [`shop.order${n}`, 'An order']));
  expect((await many('order')).match(/shop\.order\d+/g)).toHaveLength(15);
  expect(await many('weather')).toContain('They are about: shop (order).');
});

test('a result is bounded whatever the tools have, and a closed part can be asked for', async () => {
  const properties = Object.fromEntries(Array.from({ length: 5000 }, (_, n) => [`p${n}`, { type: 'string' }]));
  const parameters = {
    type: 'object',
    properties: { ...properties, deep: { properties: { leaf: { const: 1 } } } },
    required: ['deep'],
  };
  const wide = among(...Array.from({ length: 9 }, (_, n) => [`wide${n}`, 'Wide '.repeat(50_000), parameters]));
  expect((await wide('wide')).length).toBeLessThan(22_000);
  const whole = await wide('wide1#');
  expect(whole.length).toBeLessThan(25_000);
  expect(whole).toContain('"deep":{"more":"#/properties/deep"}');
  expect(await wide('wide1#/properties/deep')).toContain('{"leaf":{"const":1}}');
  await expect(wide('wide1#/nowhere')).rejects.toThrow('have nothing at "#/nowhere"');
});

test("a source's new tools are found, and its old ones no longer", async () => {
  const source = { name: 'shop', tools: [toolOf(['shop.old', 'Ships a parcel'])] };
  source.start = async (onChange) => Object.assign(source, { onChange });
  const registry = new ToolRegistry([], [source], {});
  await registry.start();
  expect(namesIn(await finder(registry)('parcel'))).toEqual(['shop.old']);
  source.tools = [toolOf(['shop.new', 'Tracks a parcel'])];
  source.onChange();
  expect(namesIn(await finder(registry)('parcel'))).toEqual(['shop.new']);
});

test('a source that has listed nothing yet gets the search from the start, if its tools will be deferred', () => {
  const searches = (policy) => {
    const registry = new ToolRegistry([], [{ name: 'shop', tools: [] }], policy);
    return registry.current.select([['*']]).divide(128).overview !== undefined;
  };
  expect([searches({ 'shop.*': { deferred: true } }), searches({})]).toEqual([true, false]);
});

import { expect, test } from 'vitest';
import { mendToolName } from '../../../src/model/tool-names.ts';

const OFFERED = ['work', 'get_weather', 'shop__list-orders', 'shop__search', 'wiki__search', 'read_file', 'readFile'];

test.each([
  ['work', 'work'],
  ['work<|channel|>commentary', 'work'],
  ['work<|channel|>commentary json', 'work'],
  ['work <|constrain|>json', 'work'],
  ['<|channel|>commentary to=functions.work', 'work'],
  ['work<|end|><|start|>assistant<|channel|>analysis', 'work'],
  ['[TOOL_CALLS]work', 'work'],
  ['functions.work:0', 'work'],
  ['default_api.get_weather', 'get_weather'],
  [' Work\n', 'work'],
  ['"work"', 'work'],
  ['work()', 'work'],
  ['getWeather', 'get_weather'],
  ['Get Weather', 'get_weather'],
  ['shop.list_orders', 'shop__list-orders'],
  ['list_orders', 'shop__list-orders'],
  ['wiki_search', 'wiki__search'],
  ['readFile<|channel|>commentary', 'readFile'],
  ['search', undefined],
  ['read-file', undefined],
  ['wrok', undefined],
  ['works', undefined],
  ['weather', undefined],
  ['admin__work', undefined],
  ['work<|channel|>commentary to=functions.get_weather', undefined],
  ['<|channel|>commentary', undefined],
  ['functions.', undefined],
  ['', undefined],
])('%j is %s', (written, name) => {
  expect(mendToolName(written, OFFERED)).toBe(name);
});

test('a prefix that is also the name of a source has two readings', () => {
  expect(mendToolName('functions.run', ['run', 'functions__run'])).toBeUndefined();
});

import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { settingsSchema } from '../../app/settings.ts';

test('every setting is documented', () => {
  const manual = readFileSync(new URL('../../docs/reference/configuration.md', import.meta.url), 'utf8');
  expect(Object.keys(settingsSchema.shape).filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});

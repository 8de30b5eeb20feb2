import { expect, test } from 'vitest';
import { targetOf } from '../../../tools/mcp/target.ts';

const environment = { env: { MY_PAT: '"sesame"' }, baseDir: '.', network: {} };

test('a bare $NAME is filled in where it is the whole value, without the quotes that the variable came with', () => {
  const env = { TOKEN: '$MY_PAT', PASSWORD: 'pa$MY_PAT' };
  expect(targetOf('s', { command: 'sh', args: ['$MY_PAT'], env }, environment)).toMatchObject({
    args: ['$MY_PAT'],
    env: { TOKEN: 'sesame', PASSWORD: 'pa$MY_PAT' },
  });
  const remote = { url: 'http://mcp.test', headers: { Authorization: 'Bearer $MY_PAT' } };
  expect(targetOf('s', remote, environment).headers).toEqual({ Authorization: 'Bearer sesame' });
});

test('one that is not set stops the start', () => {
  expect(() => targetOf('s', { command: 'sh', env: { TOKEN: '$UNSET' } }, environment)).toThrow('UNSET is not set');
});

// The rule is a pure function: nothing here opens a socket.
import { expect, test } from 'vitest';
import { readProxyRule } from '../../../src/support/proxy.ts';

const PROXY = 'http://proxy.example:3128';

function read(env) {
  const warnings = [];
  const rule = readProxyRule(env, (warning) => warnings.push(warning));
  return { warnings, proxyFor: (address) => rule?.(new URL(address)) };
}

test.each([
  ['10.0.0.0/8', '10.200.0.1:8000 [::ffff:10.0.0.1]', '11.0.0.1 10.example'],
  ['172.16.5.5/12', '172.31.255.255', '172.32.0.0'],
  ['192.168.1.7', '192.168.1.7', '192.168.1.70'],
  ['192.168.*;10.*.*.*', '192.168.4.4 10.1.1.1', '192.169.0.1'],
  ['fd00::/8, ::1', '[fd12::5] [::1]:8080', '[fe80::1] 0.0.0.1'],
  ['[::1]:8080 [fd00::]/8', '[::1]:8080 [fd00::1]', '[::1]:8081'],
  ['Corp.Example', 'corp.example a.b.corp.example corp.example.', 'evilcorp.example corp.example.com'],
  ['.corp.example,*.lab.example.', 'corp.example a.corp.example a.lab.example', 'example'],
  ['gpu:8000,wiki:80', 'gpu:8000 wiki', 'gpu gpu:8001'],
  ['http://gpu:8000/', 'gpu:8000', 'gpu'],
  ['bücher.example', 'xn--bcher-kva.example', 'bucher.example'],
  ['<local>', 'gpu', 'gpu.example [::1]'],
  ['"localhost, 127.0.0.0/8"', 'localhost 127.1.2.3', 'example'],
])('NO_PROXY=%s exempts %s, and not %s', (NO_PROXY, direct, proxied) => {
  const { proxyFor, warnings } = read({ HTTP_PROXY: PROXY, NO_PROXY });
  const hosts = `${direct} ${proxied}`.split(' ');
  expect(hosts.filter((host) => proxyFor(`http://${host}`)).join(' ')).toBe(proxied);
  expect(warnings).toEqual([]);
});

test('a * exempts everything, wherever it stands in the list', () => {
  expect(read({ HTTP_PROXY: PROXY, NO_PROXY: 'localhost,*' }).proxyFor('https://a.example')).toBeUndefined();
});

test.each(['10.0.0.0/33', '10.0/8', 'gpu*', '10.1'])('the entry %s is warned of, and the others hold', (entry) => {
  const { proxyFor, warnings } = read({ HTTP_PROXY: PROXY, no_proxy: `${entry},wiki` });
  expect(warnings).toEqual([expect.stringContaining(`no_proxy: "${entry}" is ignored`)]);
  expect([proxyFor('http://wiki'), proxyFor('http://10.0.0.1')]).toEqual([undefined, PROXY]);
});

test.each([
  [{ HTTP_PROXY: 'a:1' }, 'http://a:1', 'http://a:1'],
  [{ HTTPS_PROXY: '"http://b:1"' }, undefined, 'http://b:1'],
  [{ http_proxy: 'a:1', HTTP_PROXY: 'c:1', https_proxy: ' ', HTTPS_PROXY: 'socks5h://b' }, 'http://a:1', 'socks5://b'],
])('%j sends http to %s and https to %s', (env, ...proxies) => {
  expect(['http://x.example', 'https://x.example'].map(read(env).proxyFor)).toEqual(proxies);
});

test('ALL_PROXY alone is not ignored in silence', () => {
  expect(read({ ALL_PROXY: PROXY }).warnings).toEqual([expect.stringContaining('ALL_PROXY is ignored')]);
});

test('a % that starts no escape is part of the password', () => {
  const rule = readProxyRule({ HTTP_PROXY: 'http://me:50%off%21@proxy:3128' }, () => {});
  expect(decodeURIComponent(new URL(rule(new URL('http://a.test'))).password)).toBe('50%off!');
});

test.each(['12/ab', '12#ab', 'a?b', '5%fee'])(
  'the password %s, which would be misread, stops the start',
  (password) => {
    expect(() => readProxyRule({ HTTP_PROXY: `http://me:${password}@proxy:3128` }, () => {})).toThrow(
      /^HTTP_PROXY: .*must be written as %25/,
    );
  },
);

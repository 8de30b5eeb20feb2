// The rule is a pure function: nothing here opens a socket.
import { expect, test } from 'vitest';
import { addressRule } from '../../../tools/builtin/fetch/address-rule.ts';

const words = (text) => text.trim().split(/\s+/);

test.each(words('8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::1'))(
  '%s is public',
  (address) => expect(addressRule([]).allowsAddress(address)).toBe(true),
);

test.each(
  words(`
    0.0.0.0 127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254 100.100.100.200
    192.0.0.192 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 168.63.129.16
    :: ::1 fe80::1 fe80::1%eth0 fc00::1 fd00:ec2::254 fec0::1 ff02::1 2001:db8::1 2001::1 4000::1
    ::ffff:127.0.0.1 ::ffff:7f00:1 ::ffff:a9fe:a9fe ::127.0.0.1 ::7f00:1 ::8.8.8.8 ::ffff:0:a00:1
    64:ff9b::10.0.0.1 64:ff9b::a9fe:a9fe 64:ff9b:1::808:808 2002:7f00:1:: 2002:c0a8:101::1 nonsense
  `),
)('%s is not', (address) => expect(addressRule([]).allowsAddress(address)).toBe(false));

test.each([
  ['wiki.internal', '10.9.9.9', true],
  ['wiki.internal.', '10.9.9.9', true],
  ['evilwiki.internal', '10.9.9.9', false],
  ['a.b.corp.example', '192.168.0.1', true],
  ['corp.example', '192.168.0.1', false],
  ['a.corp.example.com', '192.168.0.1', false],
  ['any.example', '10.1.2.3', true],
  ['any.example', '::ffff:10.1.2.3', true],
  ['any.example', '10.2.0.1', false],
  ['any.example', '192.168.7.7', true],
  ['any.example', '192.168.7.8', false],
  ['any.example', 'fd12::5', true],
  ['any.example', '8.8.8.8', true],
])('with an allow list, %s at %s: %s', (hostname, address, allowed) => {
  const rule = addressRule(['Wiki.Internal', '*.corp.example', '10.1.0.0/16', '192.168.7.7', 'fd12::/16']);
  expect(rule.allowsName(hostname) || rule.allowsAddress(address)).toBe(allowed);
});

test.each(words('* 10.* *.1 10.1 10.0.0.0/33 http://wiki wiki:8080 wiki/path'))('%s cannot be allowed', (entry) => {
  expect(() => addressRule([entry])).toThrow(`WEB_FETCH_ALLOW: "${entry}"`);
});

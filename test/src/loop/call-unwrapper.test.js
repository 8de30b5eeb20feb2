import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CallUnwrapper } from '../../../src/loop/model/call-unwrapper.ts';

function unwrapping() {
  const steps = [];
  const unwrapper = new CallUnwrapper(
    { name: 'use_tool', toolMeantBy: (name) => name },
    {
      open: (id, name) => steps.push({ id, name, text: '' }) - 1,
      write(step, text) {
        steps[step].text += text;
      },
    },
  );
  return { steps, unwrapper };
}

test("the real tool's arguments stream as soon as its name is known", () => {
  const { steps, unwrapper } = unwrapping();
  unwrapper.write(unwrapper.open('a', 'use_tool'), '{"name": "sa');
  expect(steps).toEqual([]);
  unwrapper.write(0, 've", "arguments": {"text": "Once upon');
  expect(steps).toEqual([{ id: 'a', name: 'save', text: '{"text": "Once upon' }]);
});

test.each([
  '{"name":"t","arguments":{"id":12345678901234567890}}',
  '{"arguments":{"id":12345678901234567890},"name":"t"}',
  '{"name":"t","arguments":"{\\"id\\":12345678901234567890}"}',
])('%s keeps its digits', (json) => {
  const { steps, unwrapper } = unwrapping();
  unwrapper.write(unwrapper.open('a', 'use_tool'), json);
  unwrapper.complete();
  expect(steps[0].text).toBe('{"id":12345678901234567890}');
});

test('calls keep their order and their arguments, however their pieces are cut and interleaved', () => {
  const FORMS = [
    (name, args) => ['use_tool', JSON.stringify({ name, arguments: args })],
    (name, args) => ['use_tool', JSON.stringify({ name, arguments: args }, null, 2)],
    (name, args) => ['use_tool', JSON.stringify({ arguments: args, name })],
    (name, args) => ['use_tool', JSON.stringify({ name, arguments: JSON.stringify(args) })],
    (name, args) => [name, JSON.stringify(args)],
  ];
  const value = fc.oneof(fc.constantFrom('}', '"}}', `}${' '.repeat(300)}`, { a: {} }), fc.string(), fc.integer());
  const made = fc.record({
    form: fc.constantFrom(...FORMS),
    args: fc.dictionary(fc.constantFrom('a', 'name', 'arguments'), value),
  });
  const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
  const property = fc.property(fc.array(made, { minLength: 1, maxLength: 4 }), sizes, (calls, cuts) => {
    const { steps, unwrapper } = unwrapping();
    const written = calls.map(({ form, args }, at) => form(`tool${at}`, args));
    const left = written.map(([name, json], at) => ({ number: unwrapper.open(`id${at}`, name), json }));
    for (let turn = 0; left.some(({ json }) => json); turn++) {
      const [call, size] = [left[turn % left.length], cuts[turn % cuts.length]];
      unwrapper.write(call.number, call.json.slice(0, size));
      call.json = call.json.slice(size);
    }
    unwrapper.complete();
    expect(steps.map(({ name, text }) => [name, JSON.parse(text)])).toEqual(
      calls.map(({ args }, at) => [`tool${at}`, args]),
    );
    expect(unwrapper.unwrapped()).toEqual(
      written.flatMap(([name, json], step) => (name === 'use_tool' ? { step, name, arguments: json } : [])),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

import type { Hooks } from 'stepstream';

const CARD_NUMBER = /\b\d(?:[ -]?\d){12,18}\b/;
const STAFF_CODE = /\bSTAFF-\d+/i;
const PROMISE = /\bguarantee/i;

export const guards: Hooks = {
  beforeRun({ text }) {
    if (CARD_NUMBER.test(text)) return { deny: 'Please leave card numbers out of this chat.' };
  },

  afterModelCall({ text, thinking, calls }) {
    const written = [text, thinking, ...calls.map((call) => call.arguments)].join('\n');
    if (STAFF_CODE.test(written)) return { deny: 'I cannot help with that.' };
    if (PROMISE.test(text)) return { retry: 'Answer without promising anything.' };
  },
};

import { Suspension } from '../../src/tools/question.ts';
import { spyTool } from './tools.js';

export const WHERE = {
  kind: 'input',
  message: 'Where to?',
  schema: {
    type: 'object',
    properties: { city: { type: 'string' }, nights: { type: 'integer', default: 1 } },
    required: ['city', 'nights'],
  },
};
export const PAY = { kind: 'sign_in', message: 'Pay first', url: 'https://pay.example/1' };

/** The tool `book`, which asks these questions one by one, and returns the answers. */
export const askingTool = (questions, fields) =>
  spyTool('book', {
    behave(_, { resumed }) {
      const answers = resumed ? [...resumed.state, resumed.answer] : [];
      if (answers.length === questions.length) return answers;
      throw new Suspension(questions[answers.length], { state: answers, hearsRefusal: true });
    },
    ...fields,
  });

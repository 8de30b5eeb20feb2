import { z } from 'zod';
import { functionTool } from '../function-tool.ts';
import { evaluate, FUNCTION_NAMES } from './arithmetic.ts';

export const calculator = functionTool({
  name: 'calculator',
  description: `Evaluates arithmetic to 15 digits: + - * / ^, % (remainder), parentheses, pi, e, and ${FUNCTION_NAMES.join(', ')}. Angles are in radians, and log is natural unless given a base.`,
  parameters: z.object({ expression: z.string().max(1000).describe('For example: (17 + 4) * sqrt(2)') }),
  repeatable: true,
  execute: ({ expression }) => String(evaluate(expression)),
});

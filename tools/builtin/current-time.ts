import { z } from 'zod';
import { clock } from '../../src/support/clock.ts';
import { functionTool } from '../function-tool.ts';

export const currentTime = functionTool({
  name: 'current_time',
  description: 'Gives the current date and time.',
  parameters: z.object({
    timezone: z.string().nullish().describe('An IANA name such as Europe/Paris. The default is UTC.'),
  }),
  repeatable: true,
  execute({ timezone }) {
    const now = new Date(clock.now());
    const format = new Intl.DateTimeFormat('en-GB', {
      dateStyle: 'full',
      timeStyle: 'long',
      timeZone: timezone || 'UTC',
    });
    return `${format.format(now)} (${now.toISOString()})`;
  },
});

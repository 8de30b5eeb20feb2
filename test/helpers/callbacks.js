import { spyTool } from './tools.js';

/** The tool `render`, which takes its token, does `before` with it, and defers. */
export function deferringTool({ before, timeoutMs, ...fields } = {}) {
  const tokens = [];
  const { tool } = spyTool('render', {
    async behave(_, context) {
      tokens.push(context.callbackToken);
      await before?.(context.callbackToken);
      return context.defer({ timeoutMs });
    },
    ...fields,
  });
  return { tool, tokens };
}

export const callBack = (api, token, body = { result: 'Rendered' }) => api.post(`/callbacks?token=${token}`, body);

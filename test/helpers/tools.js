/** A tool that notes its calls. `behave` says what it does; by default it returns at once. */
export function spyTool(name, { behave = (args) => `${name} got ${JSON.stringify(args)}`, ...fields } = {}) {
  const calls = [];
  const execute = (args, context) => {
    calls.push({ args, context });
    return behave(args, context);
  };
  return { calls, tool: { name, description: `The tool ${name}`, parameters: { type: 'object' }, execute, ...fields } };
}

export const never = () => new Promise(() => {});

/** A promise that the test resolves when it chooses. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { opened, open };
}

export const call = (name, args = {}, id = undefined) => ({ name, args, id });

/** A call as a model without tool calling writes it. */
export const written = (name, args) =>
  `<tool_call>{"name": "${name}", "arguments": ${JSON.stringify(args)}}</tool_call>`;

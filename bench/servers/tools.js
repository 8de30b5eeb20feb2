// The tools of every contestant. They answer at once, so that only the server's own work is measured.

const oneString = (name) => ({ type: 'object', properties: { [name]: { type: 'string' } }, required: [name] });

export const tools = [
  {
    name: 'get_weather',
    description: 'Gives the current weather in a city',
    parameters: oneString('city'),
    execute: async ({ city }) => ({ city, celsius: 21, sky: 'clear' }),
  },
  {
    name: 'get_order',
    description: 'Gives the state of an order',
    parameters: oneString('id'),
    execute: async ({ id }) => ({ id, state: 'shipped' }),
  },
];

/** A tool that is offered but never called. Each has a schema of its own. */
export const spareTool = (index) => ({
  name: `find_${index}`,
  description: `Finds a record in archive ${index}`,
  parameters: oneString(`key_${index}`),
  execute: async () => 'none',
});

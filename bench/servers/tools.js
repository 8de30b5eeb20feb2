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

const VERBS = ['List', 'Get', 'Create', 'Update', 'Delete'];
const THINGS =
  `invoice order refund coupon customer address parcel label carrier product price review basket payout dispute
  supplier contract budget receipt voucher`.split(/\s+/);
const PLACES = `shop warehouse region market campaign season channel branch partner catalogue tenant ledger brand outlet
  district fair depot factory office port`.split(/\s+/);

/** One of 2,000 operations of a made-up API. As in a real one, each shares words with hundreds of others. */
export function apiTool(index) {
  const [verb, thing, place] = [VERBS[index % 5], THINGS[Math.floor(index / 5) % 20], PLACES[Math.floor(index / 100)]];
  const details = `Each ${thing} belongs to one ${place}. The caller needs a token with access to that ${place}, and to its records.`;
  return {
    name: `api.${verb.toLowerCase()}_${thing}_of_${place}`,
    description: `${verb} the ${thing} records of a ${place}\n${details}`,
    parameters: oneString(`${place}_id`),
    execute: async () => 'none',
  };
}

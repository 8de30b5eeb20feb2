// One conversation with a shop's support agent. Only sizes and times matter to a bill, so the words are filler.

export const BYTES_PER_TOKEN = 4;
export const COMPACT_AT_TOKENS = 24_000;
export const APPROVAL_SECONDS = 18 * 60;
export const NEEDS_APPROVAL = 'refund_order';

/** Each multiplies the time that the person takes to reply. */
export const paces = [
  { name: 'usual', factor: 1 },
  { name: 'quick', factor: 0.25 },
  { name: 'slow', factor: 4 },
];

/** The label makes each text unlike every other. */
const filler = (label, tokens) => `${label}:`.padEnd(tokens * BYTES_PER_TOKEN, ' lorem ipsum').replace(/ $/, '.');

export const system = filler('Instructions', 2500);
export const summary = { text: filler('Summary', 700), calls: [] };
export const summaryRequest = filler('Ask for a summary', 100);

export const tools = [
  'check_stock',
  'find_customer',
  'get_invoice',
  'get_order',
  'get_product',
  'list_orders',
  'read_policy',
  'read_ticket',
  NEEDS_APPROVAL,
  'search_help',
  'search_products',
  'track_parcel',
].map((name) => ({
  name,
  description: filler(name, 100),
  parameters: {
    type: 'object',
    properties: { query: { type: 'string', description: filler('Query', 25) } },
    required: ['query'],
  },
}));

// Seconds before the person writes, tokens of the answer, then each round of calls with the tokens of their results.
const TURNS = [
  [0, 120],
  [25, 180, { find_customer: 400 }, { list_orders: 1500 }],
  [50, 220, { get_order: 900, track_parcel: 700 }],
  [15, 90],
  [95, 300, { search_help: 2200 }],
  [40, 200, { read_policy: 1800 }],
  [200, 160, { get_invoice: 800 }],
  [30, 140, { get_order: 900 }, { [NEEDS_APPROVAL]: 100 }],
  [70, 110],
  [420, 350, { search_products: 2500 }],
  [20, 260, { get_product: 1200, check_stock: 300 }],
  [45, 150],
  [130, 240, { read_ticket: 1600 }],
  [35, 320, { search_products: 2400 }, { get_product: 1100 }],
  [10, 80],
  [330, 230, { search_help: 2000 }],
  [60, 170, { track_parcel: 700 }],
  [25, 130],
  [150, 210, { get_order: 900, get_invoice: 800 }],
  [40, 60],
];

/** Each turn's `replies` are what the model says, one for each call to it. */
export const turns = TURNS.map(([seconds, answerTokens, ...rounds], turn) => ({
  seconds,
  question: filler(`Question ${turn}`, 50),
  replies: [...rounds, {}].map((results, round) => ({
    thinking: filler(`Thought ${turn}.${round}`, 80),
    text: round === rounds.length ? filler(`Answer ${turn}`, answerTokens) : '',
    calls: Object.entries(results).map(([name, tokens]) => ({
      id: `call_${turn}_${round}_${name}`,
      name,
      args: JSON.stringify({ query: filler(`Query ${turn}.${round}`, 15) }),
      result: filler(`Result ${turn}.${round} of ${name}`, tokens),
    })),
  })),
}));

/** How long the model takes to answer. */
export const secondsToWrite = (tokens) => 2 + tokens / 60;

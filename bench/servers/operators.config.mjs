// Several agents and priced models, and a header that names the owner. The owner `admin` is one.
import { tools } from './tools.js';

export default {
  tools,
  agents: { support: {}, sales: {}, research: {}, retired: {} },
  models: { 'openai/*': { price: { input: 1, output: 4 } } },
  roles: { ops: { owners: ['admin'], admin: true } },
  authenticate: ({ headers }) => ({ owner: headers['x-owner'] ?? 'admin' }),
};

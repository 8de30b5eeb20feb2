// In this folder, run `node ../../dist/app/cli.js`. With no model key, the demo calls a tool when told to:
//   curl -N localhost:3000/chat -d '{"message": "call orders.list {}", "context": {"customer": "c1"}}'

const ORDERS = [
  { id: 'A-1', customer: 'c1', item: 'Kettle' },
  { id: 'A-2', customer: 'c2', item: 'Toaster' },
];

export default {
  tools: [
    {
      name: 'orders.list',
      description: "Lists the customer's orders",
      parameters: { type: 'object', properties: { customer: { type: 'string' } }, required: ['customer'] },
      execute: ({ customer }) => ORDERS.filter((order) => order.customer === customer),
    },
  ],
  toolPolicy: {
    // The model cannot ask for another customer's orders, because it never chooses this argument.
    'orders.*': { repeatable: true, bind: { customer: 'context.customer' } },
  },
};

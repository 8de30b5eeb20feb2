// Stands in for the shop's database. It is in memory, so each start begins afresh.

export interface User {
  id: string;
  isStaff: boolean;
}

export interface Order {
  id: string;
  customer: string;
  item: string;
  euros: number;
  /** The key of the payment that refunded it. */
  refund?: string;
}

export const ARTICLES = [
  { slug: 'returns', title: 'Returns', text: 'You can return an item within 30 days, for a full refund.' },
  { slug: 'shipping', title: 'Shipping', text: 'Parcels arrive in two to four days. Delivery is free from 50 euros.' },
  { slug: 'kettles', title: 'Kettles', text: 'Descale your kettle once a month, with water and citric acid.' },
];

export class Shop {
  readonly users: User[] = [
    { id: 'ann', isStaff: false },
    { id: 'bob', isStaff: false },
    { id: 'desk', isStaff: true },
  ];
  readonly orders: Order[] = [
    { id: 'A1', customer: 'ann', item: 'Kettle', euros: 40 },
    { id: 'B1', customer: 'bob', item: 'Teapot', euros: 25 },
  ];
  /** What the assistant has noted of each customer. */
  readonly facts = new Map<string, string[]>();

  ordersOf(customer: string): Order[] {
    return this.orders.filter((order) => order.customer === customer);
  }

  /** As with a payment provider, a repeat with the same key pays nothing more. */
  refund(customer: string, id: string, key: string): Order {
    const order = this.ordersOf(customer).find((each) => each.id === id);
    if (!order) throw new Error(`There is no order ${id}.`);
    order.refund ??= key;
    if (order.refund !== key) throw new Error(`Order ${id} has been refunded already.`);
    return order;
  }
}

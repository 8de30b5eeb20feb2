import { current } from '../scheduler.js';

export * from '../../app/webhooks/send.ts';

export const receiverOf = ({ name, events }) => ({
  name,
  events,
  send: (webhook) => current.world.receiver.take(webhook),
});

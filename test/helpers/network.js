import { onTestFinished } from 'vitest';
import { openNetwork } from '../../app/network.ts';

export function networkFor(env = {}) {
  const network = openNetwork(env, () => {});
  onTestFinished(network.close);
  return network;
}

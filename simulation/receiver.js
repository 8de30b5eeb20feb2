import { sleep } from './scheduler.js';

/** Where webhooks go. It refuses one attempt in ten. */
export class Receiver {
  /** The ids of the `run.ended` webhooks that it has taken, by run. */
  endings = new Map();
  #bodies = new Map();
  #world;

  constructor(world) {
    this.#world = world;
  }

  async take({ id, body }) {
    const world = this.#world;
    if ((this.#bodies.get(id) ?? body) !== body)
      world.violate('effects', `the webhook ${id} came again with another body`);
    this.#bodies.set(id, body);
    const refuses = world.random.chance(0.1);
    const { type, data } = JSON.parse(body);
    if (refuses) world.fault('refused webhook');
    else if (type === 'run.ended') this.endings.set(data.run_id, new Set(this.endings.get(data.run_id)).add(id));
    await sleep(world.random.spread(1, 200));
    return refuses ? { code: '500', reason: 'It answered 500.' } : undefined;
  }
}

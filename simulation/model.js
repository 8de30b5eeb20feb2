import { ProviderError } from '../src/model/provider.ts';
import { checkRequest } from './requests.js';
import { messagesIn } from './script.js';
import { Work } from './work.js';

const FAILURES = { provider_unavailable: 5, rate_limited: 2, provider_auth: 1, silence: 1 };

const textOf = ({ parts }) => parts.map(({ text }) => text ?? '').join('');

/** The provider, as one node reaches it. It plays the script of the newest message in the history. */
export function modelOf(node) {
  const { world } = node;
  const { random, plan } = world;
  return {
    models: ['m'],
    async call(request, sink, signal) {
      const isSummary = !request.cache;
      const at = request.messages.findLastIndex((each) => each.role === 'user' && /\[m\d/.test(textOf(each)));
      const message = isSummary ? undefined : messagesIn(world, textOf(request.messages[at])).at(-1);
      // The `seed` tells which request began the run, which is another than the message's if that has steered it.
      const origin = world.messages[request.seed] ?? message;
      const answer = { id: `a${world.answers.size}`, text: '' };
      world.answers.set(answer.id, answer);
      checkRequest(world, request, { message, origin, answer });

      const work = isSummary
        ? undefined
        : new Work(node, { message: origin }, `answer ${answer.id} to ${message.text}`, signal);
      const wait = (ms) =>
        new Promise((resolve, reject) => {
          signal.throwIfAborted();
          node.after(ms, () => (signal.aborted ? reject(signal.reason) : resolve()));
        });
      const failure = random.chance(plan.providerFailures) ? random.weighted(FAILURES) : undefined;
      const round = request.messages.slice(at).filter(({ calls }) => calls?.length > 0).length;
      const pieces = piecesOf(world, answer, message?.rounds[round] ?? [], sink);
      const failsAt = failure && random.whole(0, pieces.length - 1);
      const paceMs = random.chance(0.04) ? random.spread(500, 3000) : random.spread(1, 80);
      try {
        for (const [place, piece] of pieces.entries()) {
          await wait(paceMs * random.fraction());
          if (place === failsAt) {
            world.fault(failure === 'silence' ? 'silent provider' : 'provider error', node);
            if (failure === 'silence') await wait(60_000);
            throw new ProviderError(failure === 'silence' ? 'provider_unavailable' : failure, 'The provider failed.');
          }
          piece();
        }
      } finally {
        work?.end();
      }
      answer.tokens = { prompt: 10 * request.messages.length, completion: random.whole(1, 99) };
      sink.usage(answer.tokens, true);
      return { finish: 'stop', state: { signature: answer.id } };
    },
  };
}

/** An answer as the things to tell the sink, one by one. Its text begins with its id. */
function piecesOf({ random }, answer, jobs, sink) {
  const say = (text) => () => {
    answer.text += text;
    sink.text(text);
  };
  const words = Array.from({ length: jobs.length > 0 ? 0 : random.whole(1, 3) }, (_, at) => say(` word${at}`));
  const calls = jobs.flatMap((job) => {
    const json = JSON.stringify(job.child ? { task: job.child.text } : { job: job.id });
    const isBroken = job.tool === 'nonsense' && job.approves;
    const name = isBroken ? 'pay' : job.tool;
    const text = job.tool.startsWith('handoff') ? '{}' : isBroken ? '{"job": [' : json;
    // Models leave ids out, use them twice, and put anything in them.
    const id = random.pick([`call_${job.id}`, `call_${job.id}`, 'call_0', '', 'a:b']);
    let handle;
    const open = () => {
      handle = sink.openCall(id, name);
      sink.callArguments(handle, text.slice(0, 4));
    };
    return [open, () => sink.callArguments(handle, text.slice(4))];
  });
  const thoughts = random.chance(0.2) ? [() => sink.thinking('Hm.')] : [];
  return [...thoughts, say(`(${answer.id})`), ...words, ...calls];
}

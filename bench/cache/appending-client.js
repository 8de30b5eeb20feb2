import { block, blocksOfReply, prefixesOf, toolBlock } from './blocks.js';
import { summary, summaryRequest, system, tools, turns } from './scenario.js';

const OPENING = [
  ...tools.map(({ name, description, parameters }) => toolBlock(name, description, parameters)),
  block('system', system),
];

/**
 * The prompts of a client that only appends. They are made from the scenario, so that Stepstream's mistakes are not
 * in them. Its `requests` give only the time of each call, the place of the compaction, and which messages outlive it.
 */
export function appendingPrompts(requests) {
  let history = [];
  let asked;
  return requests.map(({ time, reply, usage: { output } }, index) => {
    const next = requests[index + 1];
    const turn = turns.find(({ replies }) => replies.includes(reply === summary ? next.reply : reply));
    if (turn !== asked) history.push(block('user', turn.question));
    asked = turn;

    const blocks = [...OPENING, ...history];
    if (reply === summary) {
      blocks.push(block('user', summaryRequest));
      const kept = history.filter(({ text }) => next.blocks.some((sent) => sent.text.includes(text)));
      history = [block('user', summary.text), ...kept];
    } else {
      history.push(...blocksOfReply(reply), ...reply.calls.map(({ id, result }) => block('result', result, id)));
    }
    return { time, prefixes: prefixesOf(blocks), output };
  });
}

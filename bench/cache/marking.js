// The two ways of marking that Stepstream is compared with. Each gives the usage of every prompt.
import { costOf } from './bill.js';
import { PromptCache, refusalOf } from './prompt-cache.js';

export function markNothing(rules, prompts) {
  const cache = new PromptCache(rules);
  const [lifetime] = Object.keys(rules.lifetimes);
  return prompts.map(({ prefixes, time, output }) => {
    const marks = rules.marksByItself ? [{ at: prefixes.length - 1, lifetime }] : [];
    return { ...cache.serve(prefixes, marks, time), output };
  });
}

/** Tries every choice at every request. Of the plans that leave the next request the same to read, the cheapest goes on. */
export function markBest(rules, prompts) {
  let plans = [{ cache: new PromptCache(rules), cost: 0, usages: [] }];
  for (const [index, prompt] of prompts.entries()) {
    const cheapest = new Map();
    for (const plan of plans) {
      for (const marks of choicesFor(rules, plan.cache, prompt)) {
        const cache = plan.cache.copy();
        const usage = { ...cache.serve(prompt.prefixes, marks, prompt.time), output: prompt.output };
        const cost = plan.cost + costOf(rules, usage);
        const left = index + 1 < prompts.length ? readableBy(prompts[index + 1], cache) : 'nothing';
        if (cost < (cheapest.get(left)?.cost ?? Infinity)) {
          cheapest.set(left, { cache, cost, usages: [...plan.usages, usage] });
        }
      }
    }
    plans = [...cheapest.values()];
  }
  return plans[0].usages;
}

const endOfSystem = (prefixes) => prefixes.findLastIndex(({ kind }) => kind === 'system');
const longestCached = ({ prefixes, time }, cache) => prefixes.findLastIndex((prefix) => cache.lifetimeOf(prefix, time));

/** No mark, or one of either lifetime, at the system prompt, on each side of where the cache ends, and at the end. */
function choicesFor(rules, cache, prompt) {
  const cached = longestCached(prompt, cache);
  const places = new Set([endOfSystem(prompt.prefixes), cached, cached + 1, prompt.prefixes.length - 1]);
  let choices = [[]];
  for (const at of [...places].filter((place) => prompt.prefixes[place]).sort((a, b) => a - b)) {
    const options = Object.keys(rules.lifetimes).map((lifetime) => ({ at, lifetime }));
    choices = choices.flatMap((marks) => [marks, ...options.map((mark) => [...marks, mark])]);
  }
  return choices.filter((marks) => !refusalOf(rules, marks));
}

function readableBy(prompt, cache) {
  const places = [endOfSystem(prompt.prefixes), longestCached(prompt, cache)];
  return places.map((at) => at >= 0 && `${at} ${cache.lifetimeOf(prompt.prefixes[at], prompt.time)}`).join();
}

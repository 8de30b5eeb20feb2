import { appendingPrompts } from './appending-client.js';
import { billOf } from './bill.js';
import { converse } from './conversation.js';
import { markBest, markNothing } from './marking.js';

// Stepstream rounds each run's cost to ten places.
const ROUNDING = 1e-8;

/** One row of the table: what the conversation costs at this vendor and pace. */
export async function runCacheCase(vendor, pace) {
  console.error(`Billing ${vendor.name}, with ${pace.name} replies`);
  const { rules } = vendor;
  const { requests, reported } = await converse(vendor, pace);
  const prompts = appendingPrompts(requests);
  const usages = requests.map(({ usage }) => usage);
  const own = billOf(rules, usages);
  return {
    title: vendor.title,
    pace: pace.name,
    own,
    unmarked: billOf(rules, markNothing(rules, prompts)),
    best: billOf(rules, markBest(rules, prompts)),
    reported,
    reportsBill: Math.abs(reported - own.total) < ROUNDING,
    mayUnderstate: vendor.mayUnderstate,
  };
}

// What the provider checks of each request that really reaches it.

import { isObject, tryParseJson } from '../src/support/json.ts';
import { answerIn, messagesIn } from './script.js';

export function checkRequest(world, request, { message, origin, answer }) {
  const flaw = flawIn(request.messages);
  if (flaw) world.violate('history', `a request for ${message?.text} ${flaw}`);
  if (!message) return;
  const { thread } = message;
  answer.thread = thread;
  answer.prompt = {
    system: request.system,
    tools: request.tools.map(({ name }) => name).join(),
    messages: request.messages.map((each) => JSON.stringify(each)),
  };
  world.trace?.(`request for ${message.text}`, answer.prompt.messages);
  checkPrefix(world, request, answer);

  const said = new Set();
  for (const { parts } of request.messages.filter(({ role }) => role === 'user')) {
    for (const each of messagesIn(world, parts[0]?.text ?? '')) {
      if (each.thread !== thread) world.violate('neighbours', `${each.text} is in the history of ${message.text}`);
      if (said.has(each) && !thread.isDeleting) world.violate('outcome', `${each.text} is twice in one history`);
      said.add(each);
      each.wasRead = true;
      if (each.image) checkImage(world, each, parts, origin);
    }
  }
  if (message.follows && !said.has(message.follows) && !thread.isDeleting && !thread.isCompacted)
    world.violate('post', `${message.text} came after ${message.follows.text}, which its history lacks`);
  if (message.root === message && request.seed === undefined)
    world.violate('silence', `a request for ${message.text} has lost its seed`);
}

/** What the strictest vendors refuse. */
function flawIn(messages) {
  if (messages[0]?.role !== 'user') return 'does not begin with a user message';
  if (messages.at(-1).role === 'assistant') return 'ends with an assistant message';
  const ids = new Set();
  const unanswered = [];
  for (const { role, parts, text, calls = [], callId } of messages) {
    if (role === 'tool' && callId !== unanswered.shift()) return `has a result for ${callId} that follows no call`;
    if (role !== 'tool' && unanswered.length > 0) return `leaves ${unanswered} without a result`;
    const texts = parts?.flatMap((part) => part.text ?? []) ?? (calls.length > 0 && !text ? [] : [text]);
    if (parts?.length === 0 || !texts.every((each) => /\S/.test(each) && each.isWellFormed()))
      return 'has a blank or broken text';
    for (const { id, arguments: json } of calls) {
      if (ids.has(id) || !/^[\w-]{1,40}$/.test(id)) return `has the call id "${id}"`;
      if (!isObject(tryParseJson(json))) return `has the arguments ${json}`;
      ids.add(id);
      unanswered.push(id);
    }
  }
  return unanswered.length > 0 ? `leaves ${unanswered} without a result` : undefined;
}

/** As a vendor checks a signature: what stands before its last answer must be the request that it answered. */
function checkPrefix(world, { messages }, { id, thread, prompt }) {
  const at = messages.findLastIndex(({ role }) => role === 'assistant');
  const earlier = answerIn(world, messages[at]?.text);
  if (!earlier?.prompt) return;
  const violate = (what) => world.violate('prefix', `the request for ${id} has ${what} than that for ${earlier.id}`);
  const { text, state } = messages[at];
  if (!earlier.text.startsWith(text) || (state && (state.signature !== earlier.id || text !== earlier.text)))
    world.violate('prefix', `${earlier.id} came back as ${text}`);
  // The caller has changed the history.
  if (thread.isDeleting || thread.isCompacted || thread.losesFile) return;
  const before = earlier.prompt;
  if (at !== before.messages.length || before.messages.some((each, place) => each !== prompt.messages[place]))
    violate('other messages');
  const isHandedOff = messages[at].calls.some(({ name }) => name.startsWith('handoff'));
  if (before.system !== prompt.system && !isHandedOff) violate('another system prompt');
  const mayLoseTools = world.plan.changesRules && thread.owner.startsWith('trial');
  if (before.tools !== prompt.tools && !isHandedOff && !mayLoseTools) violate('other tools');
}

function checkImage(world, message, parts, origin) {
  const url = parts.find(({ type }) => type === 'image_url')?.image_url.url;
  if (url === message.image.url) return;
  if (url) world.violate('silence', `the image of ${message.text} has other bytes`);
  else if (!message.thread.losesFile && !message.thread.isDeleting)
    world.violate('neighbours', `the image of ${message.text} is gone, though nobody deleted it`);
  else origin.lackedImage = true;
}

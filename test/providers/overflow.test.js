import { expect, test } from 'vitest';
import { isOverflow, windowNamedIn } from '../../providers/overflow.ts';

test.each([
  ['Please reduce the length of the messages or completion.', undefined],
  ['Input Tokens Exceeded: Number of input tokens exceeds maximum length.', undefined],
  ['Your request exceeded model token limit: 262144', 262_144],
  ['Range of input length should be [1, 30720]', 30_720],
  ['prompt token count of 140000 exceeds the limit of 128000', 128_000],
  ['`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000', 4096],
  ['too many tokens: the total in the prompt cannot be more than the model allows', undefined],
  ['The number of tokens to keep from the initial prompt is greater than what was loaded', undefined],
  ['context window exceeds limit (2013)', undefined],
  ['input length and max_tokens exceed context limit: 190402 + 64000 > 204648', 204_648],
  ['The decoder prompt is longer than the maximum model length of 4096. Image inputs count too.', 4096],
  ['Total tokens of image and text exceed max message tokens', undefined],
  ['Prompt exceeds max length', undefined],
  ['This conversation is too large for the model. Start a new one.', undefined],
  ['The input does not fit: sequence length 9000, at most 8,192 allowed', 8192],
  ['Token count 9001 is over the maximum of 8192', 8192],
])('%j is an overflow, of a window of %s', (message, window) => {
  expect([isOverflow('', message), windowNamedIn(message)]).toEqual([true, window]);
});

test.each([
  'max_tokens is too large: 100000. This model supports at most 16384 completion tokens.',
  'max_tokens: 64000 > 32000, which is the maximum allowed number of output tokens',
  'Used more than 6000 tokens per minute',
  'Provider returned error {"message":"max_tokens: 100000 > 64000, the most output tokens"}',
  'The maximum tokens you requested exceeds the model limit of 4096',
  'context deadline exceeded',
  'The image exceeds 5 MB, which is too many tokens',
  "Invalid 'tools': array too long. Expected at most 128.",
  "Invalid 'messages[2].tool_calls[0].id': string too long.",
  'The token has expired',
  'temperature must be less than 1',
])('%j is none', (message) => {
  expect(isOverflow('', message)).toBe(false);
});

// A one-layer Llama whose weights are set, not trained. Its choices win by margins that no rounding can upset.

import { readFileSync } from 'node:fs';
import { gguf } from './gguf.js';

const TEMPLATE = readFileSync(new URL('tiny-model.jinja', import.meta.url), 'utf8');
const WIDTH = 32;
const KIND = { normal: 1, control: 3, phrase: 4, byte: 6 };
const END = '<|im_end|>';
/** Preferred, so that a string, an object or a list ends as soon as the grammar lets it. */
const CLOSERS = '"}]';

// What each dimension of a token's state means. There is room for 15 cues.
const ALWAYS = 0;
const IS_NEWLINE = 1;
const isCue = (n) => 2 + n;
const sawCue = (n) => 17 + n;
/** Position turns a head's last dimension the least, and with a huge RoPE base not at all. */
const STILL = WIDTH - 1;

const row = (weights = {}) => Array.from({ length: WIDTH }, (_, dimension) => weights[dimension] ?? 0);
const matrix = (rows = {}) => Array.from({ length: WIDTH }, (_, dimension) => row(rows[dimension]));

/**
 * The model's file. `replies` lists `[cue, reply]`: the model says the reply of the last listed cue that is
 * anywhere in its prompt, and stops. It knows no JSON, so under a grammar it spells out whatever is allowed.
 */
export function tinyModel(replies) {
  const tokens = vocabulary(replies);
  const column = (field) => tokens.map((token) => token[field]);
  const perCue = (entry) => Object.fromEntries(replies.map((_, n) => entry(n)));
  const ones = Array(WIDTH).fill(1);
  return gguf(
    {
      'general.architecture': ['string', 'llama'],
      'llama.context_length': ['uint32', 8192],
      'llama.block_count': ['uint32', 1],
      'llama.embedding_length': ['uint32', WIDTH],
      'llama.feed_forward_length': ['uint32', WIDTH],
      'llama.attention.head_count': ['uint32', 1],
      'llama.attention.layer_norm_rms_epsilon': ['float32', 1e-5],
      'llama.rope.freq_base': ['float32', 1e12],
      'tokenizer.chat_template': ['string', TEMPLATE],
      'tokenizer.ggml.model': ['string', 'llama'],
      'tokenizer.ggml.tokens': ['string', column('text')],
      'tokenizer.ggml.token_type': ['int32', column('kind')],
      'tokenizer.ggml.eos_token_id': ['uint32', column('text').indexOf(END)],
      'tokenizer.ggml.add_bos_token': ['bool', false],
      'tokenizer.ggml.add_space_prefix': ['bool', false],
    },
    {
      'token_embd.weight': tokens.map(({ state }) => row({ [ALWAYS]: 1, ...state })),
      // Every position attends to the last listed cue, and notes which it was.
      'blk.0.attn_norm.weight': ones,
      'blk.0.attn_q.weight': matrix({ [STILL]: { [ALWAYS]: 1 } }),
      'blk.0.attn_k.weight': matrix({ [STILL]: perCue((n) => [isCue(n), 10 * (n + 1)]) }),
      'blk.0.attn_v.weight': matrix(perCue((n) => [n, { [isCue(n)]: 1 }])),
      'blk.0.attn_output.weight': matrix(perCue((n) => [sawCue(n), { [n]: 1 }])),
      'blk.0.ffn_norm.weight': ones,
      'blk.0.ffn_gate.weight': matrix(),
      'blk.0.ffn_up.weight': matrix(),
      'blk.0.ffn_down.weight': matrix(),
      'output_norm.weight': ones,
      'output.weight': tokens.map(({ score }) => row(score)),
    },
  );
}

/** `state` is what a token tells the model, and `score` is what makes the model say it. */
function vocabulary(replies) {
  return [
    // llama.cpp expects these two first.
    { text: '<unk>', kind: KIND.control },
    { text: '<s>', kind: KIND.control },
    // A prompt ends with a newline. After anything else, the model stops if it may.
    { text: END, kind: KIND.control, score: { [ALWAYS]: 100, [IS_NEWLINE]: -200 } },
    // The tokenizer's sign for a space.
    { text: '▁', kind: KIND.normal, score: { [ALWAYS]: 0.5 } },
    ...Array.from({ length: 256 }, (_, byte) => byteToken(byte)),
    ...replies.flatMap(([cue, reply], n) => [
      { text: cue, kind: KIND.phrase, state: { [isCue(n)]: 1 } },
      { text: reply, kind: KIND.phrase, score: { [sawCue(n)]: 10 } },
    ]),
  ];
}

function byteToken(byte) {
  const character = String.fromCharCode(byte);
  // No two score the same, so a tie never decides.
  const score = (/[!-~]/.test(character) ? 1 : -1) + (CLOSERS.includes(character) ? 1 : 0) + byte / 256;
  return {
    text: `<0x${byte.toString(16).toUpperCase().padStart(2, '0')}>`,
    kind: KIND.byte,
    state: { [IS_NEWLINE]: Number(character === '\n') },
    score: { [ALWAYS]: score },
  };
}

// Each vendor has its own words for a prompt that does not fit, and new ones keep coming. So beside the known
// wordings, any message counts that speaks of the prompt's size and of an excess, and of no other limit.

const LABEL = /context_length|context_size|context_window|request_too_large|prompt_too_long|input_too_long/;
const KNOWN = /(prompt|input) (is )?too long|context (length|window|size|limit)|maximum (prompt|model) length/i;
const SIZE =
  /\b(tokens?|context|prompt|conversation|history)\b|(input|sequence|message|request|model)s?.(len|size)|length of (the |your )?(messages|input)|\b(input|messages) (\w+ ){0,2}(too|exceed)/i;
const EXCESS =
  /exceed|too (long|large|big|many|much)|(longer|larger|greater|more) than|reduce|shorten|overflow|(over|above|beyond) (the|its)|(not|n't) fit|at most|limit (of|is|reached)|(must|should) (be|have) (<|less|\[)|\d > \d|is full/i;
const OTHER_LIMIT =
  /\bper (min|hour|day)|quota|deadline|(string|array) too long|\bimage(?! and text)|schema|\btools\b\W{1,3}\w*\W*(array|maximum)|budget_tokens|cache_control|expired/i;
const ANSWER_CAP = /max_\w*tokens|maximum (output )?tokens you|(output|completion) tokens/i;
const PROMPT = /\b(prompt|inputs?|context|messages)\b/i;

/** As OpenAI, DeepSeek, vLLM and xAI; llama.cpp; Anthropic; Gemini; Mistral; and then the rest word it. */
const NAMED_WINDOW = [
  /maximum (?:context|prompt|model) length (?:is|of) (\d[\d,]*)/i,
  /context size \((\d+) tokens/i,
  /(?:tokens|\+ \d+) > (\d+)/i,
  /maximum number of tokens allowed \(?(\d+)/i,
  /model with (\d+) maximum context length/i,
  // Not a number in brackets, which may be an error's code.
  /(?:\b(?:limit|maximum|window|at most|context length)\b(?: is| of)?|<=|\[1,)[ :]{0,3}(\d[\d,]{3,})/i,
];

export function isOverflow(labels: string, message: string): boolean {
  if (LABEL.test(labels) || KNOWN.test(message)) return true;
  if (ANSWER_CAP.test(message) && !PROMPT.test(message)) return false;
  return SIZE.test(message) && EXCESS.test(message) && !OTHER_LIMIT.test(message);
}

export function windowNamedIn(message: string): number | undefined {
  const digits = NAMED_WINDOW.map((wording) => wording.exec(message)?.[1]).find(Boolean);
  const tokens = Number(digits?.replaceAll(',', ''));
  return Number.isSafeInteger(tokens) && tokens > 0 ? tokens : undefined;
}

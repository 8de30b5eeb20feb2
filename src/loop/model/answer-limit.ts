import { type RunState, tokensLeft } from '../../log/state.ts';
import { ProviderError } from '../../model/provider.ts';

/** Twice what prose needs, so that an answer which keeps to its tokens is never cut. */
const CHARS_PER_TOKEN = 8;
/** Some vendors leave thinking out of `max_tokens`, and a run's last call may overshoot its budget. */
const LEEWAY_CHARS = 200_000;

/** What a step counts as beside its text. This is what limits the number of calls. */
export const STEP_CHARS = 200;

/** How large one answer may grow, and whose limit that is. */
export interface AnswerLimit {
  chars: number;
  source: string;
  stopReason: 'length' | 'budget';
}

export interface Allowances {
  maxAnswerChars: number;
  maxTokens?: number;
  dailyTokens?: number;
}

/** The tightest limit. A model that keeps to what it is asked for meets none of them. */
export function answerLimitOf(state: RunState, allowances: Allowances): AnswerLimit {
  const { maxAnswerChars, maxTokens = Infinity, dailyTokens = Infinity } = allowances;
  const farBeyond = (tokens: number) => tokens * CHARS_PER_TOKEN + LEEWAY_CHARS;
  const budget = tokensLeft(state);
  const limits: AnswerLimit[] = [
    { chars: maxAnswerChars, source: 'MAX_ANSWER_CHARS allows', stopReason: 'length' },
    { chars: farBeyond(maxTokens), source: 'max_tokens allows', stopReason: 'length' },
    { chars: farBeyond(budget), source: 'is left of max_total_tokens', stopReason: 'budget' },
    { chars: farBeyond(dailyTokens), source: 'the daily limit allows', stopReason: 'budget' },
  ];
  return limits.reduce((tightest, limit) => (limit.chars < tightest.chars ? limit : tightest));
}

/** The server hung up on an answer. Asking again would most likely bring another like it. */
export class AnswerCut extends ProviderError {
  readonly stopReason: AnswerLimit['stopReason'];

  constructor(model: string, { chars, source, stopReason }: AnswerLimit) {
    super('provider_rejected', `${model} wrote more than ${source}, and was cut off at about ${chars} characters.`);
    this.stopReason = stopReason;
  }
}

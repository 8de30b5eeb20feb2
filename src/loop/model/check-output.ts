import type { ActiveRun } from '../../live/active-run.ts';
import { parseOutput } from '../../log/output.ts';
import { messageOf } from '../../support/errors.ts';
import type { JsonObject } from '../../support/json.ts';
import { checkAgainst } from '../../tools/caller-schema.ts';

export const MAX_WRONG_ANSWERS = 3;

/** Holds the last answer against the request's `response_schema`. A wrong one is withdrawn. */
export async function checkOutput(run: ActiveRun, schema: JsonObject): Promise<void> {
  const { state } = run;
  const last = state.iterations.at(-1);
  const problems = await problemsOf(last?.text ?? '', last?.finish === 'length', schema);
  if (!problems) return run.append({ type: 'output.accepted' });
  run.append({ type: 'output.rejected', problems });
  if (state.wrongAnswers < MAX_WRONG_ANSWERS)
    run.notice('retry', `The answer did not fit response_schema: ${problems}`);
}

async function problemsOf(text: string, wasCut: boolean, schema: JsonObject): Promise<string | undefined> {
  if (wasCut) return 'it was cut short by the output limit';
  try {
    const checked = await checkAgainst(schema, parseOutput(text));
    return checked.valid ? undefined : checked.problems.join('; ');
  } catch (error) {
    return messageOf(error);
  }
}

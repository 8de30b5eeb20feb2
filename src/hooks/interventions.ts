import { z } from 'zod';
import { filenameOf } from '../log/attachments.ts';
import { offeredBy } from '../log/state.ts';
import { MAX_MESSAGES, toolChoiceSchema } from '../protocol/chat-request.ts';
import { attachmentsOf, messageSchema, toolCallsOf } from '../protocol/messages.ts';
import { describeIssues, explainIssue } from '../protocol/problems.ts';
import { asJson, isObject } from '../support/json.ts';
import { resultOf } from '../tools/result.ts';
import type { HookEvent, InputMessage, Interventions } from './hooks.ts';

export type Verdict<Name extends keyof Interventions> = Interventions[Name]['verdict'];

export interface Row<Name extends keyof Interventions> {
  /** Makes a verdict of what a hook returned and of what those before it have said, or throws. */
  read(returned: unknown, earlier: Verdict<Name>): Verdict<Name>;
  /** What the next hook sees differently. */
  passOn?(verdict: Verdict<Name>, event: HookEvent<Name>): Partial<HookEvent<Name>>;
  /** The verdict where a hook throws, hangs or returns nonsense. */
  onFailure: Verdict<Name>;
  /** Whether it is shown text that must stay out of the log unless it passes. */
  isGuard?: true;
}

export const CHECK_FAILED = 'The check of whether it may run failed.';
export const NO_ANSWER = 'No answer can be given to this.';

/** So that `{ deny: isBad }` and `{ deny: text.match(BAD) && 'Why' }` both mean what they seem to. */
const denial = (usual: string) =>
  z
    .union([z.string(), z.boolean(), z.null()])
    .transform((deny) => (deny === false || deny === null ? undefined : deny === true ? usual : deny || usual));

const runVerdict = z.strictObject({
  deny: denial('The input was denied.'),
  input: z.array(messageSchema).max(MAX_MESSAGES),
  context: z.record(z.string(), z.unknown()).transform(asJson),
  system: z.string(),
});

const callVerdict = z.strictObject({
  deny: denial(NO_ANSWER),
  model: z.string(),
  tools: z.array(z.string()),
  toolChoice: toolChoiceSchema,
});

const answerVerdict = z.strictObject({ deny: denial(NO_ANSWER), retry: z.string().min(1), text: z.string() });

const resultVerdict = z.strictObject({ result: z.unknown().refine((result) => result !== null, 'must not be null') });

/** The hooks that are waited for. */
export const INTERVENTIONS: { [Name in keyof Interventions]: Row<Name> } = {
  beforeRun: {
    read(returned, earlier) {
      const { deny, input, context, system } = fieldsOf(runVerdict, returned);
      return {
        deny,
        input: input ? withTexts(input, returned as { input: InputMessage[] }) : earlier.input,
        context: context ? { ...earlier.context, ...context } : earlier.context,
        system: joined(earlier.system, system),
      };
    },
    passOn: (verdict, { input, context, instructions }) => ({
      input: verdict.input ?? input,
      text: allText(verdict.input ?? input, instructions),
      context: { ...context, ...verdict.context },
    }),
    onFailure: { deny: 'The input could not be checked. Try again.', hasFailed: true },
    isGuard: true,
  },
  beforeModelCall: {
    read(returned, earlier) {
      const { deny, model = earlier.model, tools, toolChoice = earlier.toolChoice } = fieldsOf(callVerdict, returned);
      return { deny, model, tools: tools ? [...(earlier.tools ?? []), tools] : earlier.tools, toolChoice };
    },
    passOn: (verdict, { model, tools }) => ({
      model: verdict.model ?? model,
      tools: tools.filter(offeredBy(verdict.tools)),
    }),
    onFailure: { deny: NO_ANSWER },
  },
  afterModelCall: {
    read(returned, earlier) {
      const { deny, retry, text = earlier.text } = fieldsOf(answerVerdict, returned);
      return { deny, retry, text };
    },
    passOn: (verdict, { text }) => ({ text: verdict.text ?? text }),
    onFailure: { deny: NO_ANSWER },
    isGuard: true,
  },
  beforeToolCall: {
    read(returned) {
      if (isObject(returned) && 'deny' in returned)
        return { deny: typeof returned.deny === 'string' ? returned.deny : '' };
      if (isObject(returned) && isObject(returned.args)) return { args: asJson(returned.args) };
      throw new Error('beforeToolCall must return { args }, { deny } or nothing.');
    },
    passOn: (verdict, { args }) => ({ args: verdict.args ?? args }),
    onFailure: { deny: CHECK_FAILED },
  },
  afterToolCall: {
    read: (returned, earlier) => ({ result: fieldsOf(resultVerdict, returned).result ?? earlier.result }),
    passOn(verdict, { result }) {
      if ((verdict.result ?? result) === result) return {};
      const { content, sources = [] } = resultOf(verdict.result);
      return { result: content, sources };
    },
    onFailure: { hasFailed: true },
    isGuard: true,
  },
  beforeCompaction: {
    read: (returned, earlier) =>
      typeof returned === 'string' ? { guidance: joined(earlier.guidance, returned) } : earlier,
    onFailure: {},
  },
};

export function allText(input: InputMessage[], instructions: string | undefined): string {
  const texts = input.flatMap((message) => [
    ...attachmentsOf(message).map(filenameOf),
    ...(typeof message.content === 'string' ? [message.content] : (message.content ?? []).map(({ text }) => text)),
    ...toolCallsOf(message).map(({ function: call }) => `${call.name}\n${call.arguments}`),
  ]);
  return [instructions, ...texts].filter(Boolean).join('\n');
}

function fieldsOf<Shape extends z.ZodRawShape>(schema: z.ZodObject<Shape, z.core.$strict>, returned: unknown) {
  const result = schema.partial().safeParse(returned, { error: explainIssue });
  if (result.success) return result.data;
  throw new Error(`It returned what it may not: ${describeIssues(result.error.issues).join('; ')}`);
}

const joined = (first?: string, second?: string) =>
  first && second ? `${first}\n\n${second}` : second || (first ?? second);

/** The schema has dropped each attachment's `text`. */
function withTexts(parsed: InputMessage[], returned: { input: InputMessage[] }): InputMessage[] {
  for (const [at, { content }] of parsed.entries()) {
    const given = returned.input[at]?.content;
    if (!Array.isArray(content) || !Array.isArray(given)) continue;
    for (const [place, part] of content.entries()) {
      const text = given[place]?.text;
      if (typeof text === 'string') part.text = text;
    }
  }
  return parsed;
}

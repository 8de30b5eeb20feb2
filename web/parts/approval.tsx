import { useState } from 'preact/hooks';
import { indented, isJson } from '../state/json.ts';
import type { Answer } from '../state/live-run.ts';
import { visit } from '../state/navigation.ts';
import type { Pending } from '../state/turn.ts';
import { focus, submitting } from './forms.tsx';

interface Props {
  call: { arguments: string; hidden?: true };
  pending: Pending;
  disabled: boolean;
}

export function Approval({ call, pending: { step_id, kind, role }, disabled }: Props) {
  const [mode, setMode] = useState<'edit' | 'deny'>();
  const [text, setText] = useState('');
  const [refusal, setRefusal] = useState<string>();
  if (kind !== 'approval') return <p class="tool-part quiet">Waiting for the client that runs this tool.</p>;

  const answer = async (fields: Omit<Answer, 'step_id'>) =>
    setRefusal(await visit.live?.resume({ step_id, ...fields }));
  function submit() {
    if (mode === 'deny') answer({ approve: false, reason: text.trim() || undefined });
    else if (mode === undefined) answer({ approve: true });
    else if (isJson(text) && text.trim().startsWith('{')) answer({ approve: true, arguments: text });
    else setRefusal('The arguments must be a JSON object.');
  }
  const switchTo = (next: typeof mode) => () => {
    setMode(next);
    setText(next === 'edit' ? indented(call.arguments) : '');
    setRefusal(undefined);
  };
  const field = {
    ref: focus,
    value: text,
    onInput: (event: Event) => setText((event.target as HTMLInputElement).value),
  };
  const question = role
    ? `Waiting for someone with the role “${role}”. If that is you, answer here.`
    : 'Run this call?';

  return (
    <form class="tool-part stack" onSubmit={submitting(submit)}>
      {mode === 'edit' && <textarea aria-label="Edited arguments" spellcheck={false} {...field} />}
      {mode === 'deny' && (
        <input aria-label="Reason" placeholder="A reason for the model (optional)" maxLength={10_000} {...field} />
      )}
      {refusal && (
        <p class="banner bad" role="alert">
          {refusal}
        </p>
      )}
      <fieldset class="row end" disabled={disabled}>
        {mode ? (
          <button type="button" onClick={switchTo(undefined)}>
            Back
          </button>
        ) : (
          <>
            <span class="grow">{question}</span>
            <button type="button" onClick={switchTo('deny')}>
              Deny…
            </button>
            {!call.hidden && (
              <button type="button" onClick={switchTo('edit')}>
                Edit…
              </button>
            )}
          </>
        )}
        <button type="submit" class={mode === 'deny' ? 'danger' : 'primary'}>
          {mode === 'deny' ? 'Deny' : 'Approve'}
        </button>
      </fieldset>
    </form>
  );
}

import { useState } from 'preact/hooks';
import { account } from '../state/account.ts';
import { useAction } from '../state/action.ts';
import { indented, isJson } from '../state/json.ts';
import type { CallAnswer } from '../state/live-run.ts';
import { useStore } from '../state/store.ts';
import type { Pending } from '../state/turn.ts';
import { Failure } from './buttons.tsx';
import { focus } from './forms.tsx';

interface Props {
  call: { arguments: string; hidden?: true };
  pending: Pending;
  /** Throws if the server refuses. */
  onAnswer(answer: CallAnswer): Promise<unknown>;
}

export function Approval({ call, pending: { step_id, kind, role }, onAnswer }: Props) {
  const [mode, setMode] = useState<'edit' | 'deny'>();
  const [text, setText] = useState('');
  const action = useAction('inline');
  const roles = useStore(account).me?.roles;
  if (role && !roles?.includes(role))
    return (
      <p class="tool-part quiet">Waiting for someone with the role “{role}”. You can close this page and come back.</p>
    );
  if (kind !== 'approval') return <p class="tool-part quiet">Waiting for the client that runs this tool.</p>;

  function answer() {
    if (mode === 'deny') return onAnswer({ step_id, approve: false, reason: text.trim() || undefined });
    if (mode === undefined) return onAnswer({ step_id, approve: true });
    if (!isJson(text) || !text.trim().startsWith('{')) throw new Error('The arguments must be a JSON object.');
    // As text, since parsing it here would round a long integer.
    return onAnswer({ step_id, approve: true, arguments: text });
  }
  const switchTo = (next: typeof mode) => () => {
    setMode(next);
    setText(next === 'edit' ? indented(call.arguments) : '');
    action.dismiss();
  };
  const field = {
    ref: focus,
    value: text,
    onInput: (event: Event) => setText((event.target as HTMLInputElement).value),
  };

  return (
    <form class="tool-part stack" {...action.form(answer)}>
      {mode === 'edit' && <textarea aria-label="Edited arguments" spellcheck={false} {...field} />}
      {mode === 'deny' && (
        <input aria-label="Reason" placeholder="A reason for the model (optional)" maxLength={10_000} {...field} />
      )}
      <Failure of={action} />
      <div class="row end">
        {mode ? (
          <button type="button" onClick={switchTo(undefined)}>
            Back
          </button>
        ) : (
          <>
            <span class="grow">{role ? `Run this call? It needs your role “${role}”.` : 'Run this call?'}</span>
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
        <button class={mode === 'deny' ? 'danger' : 'primary'} {...action.submit}>
          {mode === 'deny' ? 'Deny' : 'Approve'}
        </button>
      </div>
    </form>
  );
}

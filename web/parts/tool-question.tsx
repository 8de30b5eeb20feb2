import { useEffect, useState } from 'preact/hooks';
import { safeUrl } from '../markdown/outside.tsx';
import { useAction } from '../state/action.ts';
import { answerCall } from '../state/asking.ts';
import { loadConnections } from '../state/connections.ts';
import type { CallAnswer } from '../state/live-run.ts';
import { lendKey } from '../state/server.ts';
import type { Pending } from '../state/turn.ts';
import { Failure } from './buttons.tsx';
import { type Field, FormField, withoutNull } from './form-field.tsx';

/** A tool's form to fill in, or its link to visit. */
export function ToolQuestion({ name, pending }: { name: string; pending: Pending }) {
  const { step_id, question, message, url, schema, connection } = pending;
  useEffect(() => {
    if (!connection) return undefined;
    const stopLending = lendKey();
    return () => {
      stopLending();
      loadConnections();
    };
  }, [connection]);
  const address = safeUrl(url ?? '');
  const { properties = {}, required = [] } = (schema ?? {}) as {
    properties?: Record<string, Field>;
    required?: string[];
  };
  const fields = Object.entries(properties).map(([key, field]) => [key, withoutNull(field)] as const);
  const [values, setValues] = useState<Record<string, unknown>>(() =>
    Object.fromEntries(
      fields.map(([key, field]) => [key, field.default ?? (field.type === 'boolean' ? false : undefined)]),
    ),
  );
  const action = useAction('inline');
  const answer = (given: Omit<CallAnswer, 'step_id'>) => () => answerCall({ step_id, question, ...given });

  return (
    <form class="tool-part stack tool-question" {...action.form(answer(url ? { approve: true } : { result: values }))}>
      <p>
        <strong>{name}</strong>{' '}
        {message ? `asks: ${message}` : `needs you to sign in${connection ? ` to ${connection}` : ''}.`}
      </p>
      {address && (
        <a class="visit" href={address.href} target="_blank" rel="noopener noreferrer">
          Open {address.host}
        </a>
      )}
      {url && <small class="quiet">{connection ? 'The answer goes on by itself once you have signed in.' : url}</small>}
      {fields.map(([key, field]) => (
        <FormField
          key={key}
          label={field.title ?? key}
          field={field}
          required={required.includes(key)}
          value={values[key]}
          onChange={(value) => setValues((before) => ({ ...before, [key]: value }))}
        />
      ))}
      <Failure of={action} />
      <div class="row end">
        <button {...action.button(answer({ cancel: true }))}>Not now</button>
        <button {...action.button(answer({ approve: false }))}>Decline</button>
        <button class={url ? '' : 'primary'} {...action.submit}>
          {url ? 'Continue' : 'Answer'}
        </button>
      </div>
    </form>
  );
}

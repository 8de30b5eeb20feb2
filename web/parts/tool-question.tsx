import type { ComponentProps } from 'preact';
import { useEffect, useId, useState } from 'preact/hooks';
import { useAction } from '../state/action.ts';
import { answerCall } from '../state/asking.ts';
import type { Answer } from '../state/live-run.ts';
import { lendKey } from '../state/server.ts';
import type { Pending } from '../state/turn.ts';
import { Failure } from './buttons.tsx';

/** A property of a question's schema, as far as MCP lets a server go. */
interface Field {
  type?: string;
  title?: string;
  description?: string;
  default?: unknown;
  format?: string;
  enum?: string[];
  enumNames?: string[];
  const?: string;
  oneOf?: Field[];
  anyOf?: Field[];
  items?: Field;
}

type Values = Record<string, unknown>;

/** By a field's format, or else its type. */
const INPUTS: Record<string, ComponentProps<'input'>> = {
  integer: { type: 'number' },
  number: { type: 'number', step: 'any' },
  email: { type: 'email' },
  uri: { type: 'url' },
  date: { type: 'date' },
  'date-time': { placeholder: '2030-12-31T18:00:00Z' },
};

/** A tool's form to fill in, or its link to visit. */
export function ToolQuestion({ name, pending }: { name: string; pending: Pending }) {
  const { step_id, question, message, url, schema, connection } = pending;
  useEffect(() => (connection ? lendKey() : undefined), [connection]);
  const { properties = {}, required = [] } = (schema ?? {}) as {
    properties?: Record<string, Field>;
    required?: string[];
  };
  const fields = Object.entries(properties).map(([key, field]) => [key, withoutNull(field)] as const);
  const [values, setValues] = useState<Values>(() =>
    Object.fromEntries(
      fields.map(([key, field]) => [key, field.default ?? (field.type === 'boolean' ? false : undefined)]),
    ),
  );
  const action = useAction('inline');
  const answer = (given: Omit<Answer, 'step_id'>) => () => answerCall({ step_id, question, ...given });

  return (
    <form class="tool-part stack tool-question" {...action.form(answer(url ? { approve: true } : { result: values }))}>
      <p>
        <strong>{name}</strong> {message ? `asks: ${message}` : 'needs you to sign in.'}
      </p>
      {url && (
        <p>
          <a href={url} target="_blank" rel="noopener noreferrer">
            Open {new URL(url).host}
          </a>{' '}
          <small class="quiet">{url}</small>
        </p>
      )}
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
        <button class="primary" {...action.submit}>
          {url ? 'Continue' : 'Answer'}
        </button>
      </div>
    </form>
  );
}

interface FieldProps {
  label: string;
  field: Field;
  required: boolean;
  value: unknown;
  onChange(value: unknown): void;
}

function FormField(props: FieldProps) {
  const { label, field } = props;
  const id = useId();
  return (
    <div class={field.type === 'boolean' ? 'row' : 'stack'}>
      <label for={id}>{label}</label>
      <Control id={id} {...props} />
      {field.description && <small class="quiet">{field.description}</small>}
    </div>
  );
}

function Control({ id, field, required, value, onChange }: FieldProps & { id: string }) {
  if (field.type === 'boolean')
    return (
      <input
        id={id}
        type="checkbox"
        checked={value === true}
        onChange={({ currentTarget }) => onChange(currentTarget.checked)}
      />
    );
  const multiple = field.type === 'array';
  const choices = choicesOf(field.items ?? field);
  if (choices) {
    const choose = ({ selectedOptions }: HTMLSelectElement) => {
      const chosen = [...selectedOptions].flatMap((option) =>
        option.value ? choices[Number(option.value)]?.const : [],
      );
      onChange(multiple ? chosen : chosen[0]);
    };
    return (
      <select id={id} multiple={multiple} required={required} onChange={({ currentTarget }) => choose(currentTarget)}>
        {!multiple && <option value="" />}
        {choices.map((choice, at) => (
          <option key={at} value={at} selected={[value].flat().includes(choice.const)}>
            {choice.title ?? choice.const}
          </option>
        ))}
      </select>
    );
  }
  const isNumber = field.type === 'number' || field.type === 'integer';
  const read = (text: string) => (isNumber ? Number(text) : text);
  return (
    <input
      id={id}
      {...INPUTS[field.format ?? field.type ?? '']}
      required={required}
      defaultValue={String(field.default ?? '')}
      onInput={({ currentTarget: { value: text } }) => onChange(text === '' ? undefined : read(text))}
    />
  );
}

/** Python's servers write an optional field as "this, or null". */
function withoutNull({ anyOf, ...field }: Field): Field {
  const [only, ...others] = anyOf?.filter(({ type }) => type !== 'null') ?? [];
  return only && only.const === undefined && others.length === 0 ? { ...only, ...field } : { ...field, anyOf };
}

const choicesOf = ({ oneOf, anyOf, enum: values, enumNames }: Field) =>
  oneOf ?? anyOf ?? values?.map((value, at) => ({ const: value, title: enumNames?.[at] }));

import type { ComponentProps } from 'preact';
import { useId } from 'preact/hooks';

/** A property of a question's schema, as far as MCP lets a server go. */
export interface Field {
  type?: string;
  title?: string;
  description?: string;
  default?: unknown;
  format?: string;
  minimum?: number;
  maximum?: number;
  minLength?: number;
  maxLength?: number;
  minItems?: number;
  maxItems?: number;
  enum?: string[];
  enumNames?: string[];
  const?: string;
  oneOf?: Field[];
  anyOf?: Field[];
  items?: Field;
}

interface Props {
  label: string;
  field: Field;
  required: boolean;
  value: unknown;
  onChange(value: unknown): void;
}

/** By a field's format, or else its type. */
const INPUTS: Record<string, ComponentProps<'input'>> = {
  integer: { type: 'number' },
  number: { type: 'number', step: 'any' },
  email: { type: 'email' },
  uri: { type: 'url' },
  date: { type: 'date' },
  'date-time': { type: 'datetime-local', step: 'any' },
};

export function FormField(props: Props) {
  const { label, field, required } = props;
  const id = useId();
  const hint = [field.description, boundsOf(field)].filter(Boolean).join(' ');
  const help = hint && (
    <small id={`${id}-hint`} class="quiet">
      {hint}
    </small>
  );
  const named = { id, 'aria-describedby': hint ? `${id}-hint` : undefined };
  const mark = required && field.type !== 'boolean' ? 'required' : undefined;
  if (field.type === 'array')
    return (
      <fieldset class="stack" {...named}>
        <legend class={mark}>{label}</legend>
        <Checkboxes {...props} />
        {help}
      </fieldset>
    );
  return (
    <div class={field.type === 'boolean' ? 'row' : 'stack'}>
      {field.type === 'boolean' && <Control named={named} {...props} />}
      <label for={id} class={mark}>
        {label}
      </label>
      {field.type !== 'boolean' && <Control named={named} {...props} />}
      {help}
    </div>
  );
}

function Checkboxes({ field, value, onChange }: Props) {
  const choices = choicesOf(field.items ?? {}) ?? [];
  const isChosen = (choice: Field) => [value].flat().includes(choice.const);
  const toggle = (toggled: Field) =>
    onChange(choices.filter((each) => isChosen(each) !== (each === toggled)).map((each) => each.const));
  return (
    <div class="choices">
      {choices.map((choice) => (
        <label key={choice.const} class="row">
          <input type="checkbox" checked={isChosen(choice)} onChange={() => toggle(choice)} />
          {choice.title ?? choice.const}
        </label>
      ))}
    </div>
  );
}

function Control({ named, field, required, value, onChange }: Props & { named: { id: string } }) {
  if (field.type === 'boolean')
    return <input {...named} type="checkbox" checked={value === true} onChange={() => onChange(value !== true)} />;
  const choices = choicesOf(field);
  if (choices)
    return (
      <select
        {...named}
        required={required}
        onChange={({ currentTarget: { selectedIndex } }) => onChange(choices[selectedIndex - 1]?.const)}
      >
        <option value="" />
        {choices.map((choice, at) => (
          <option key={at} value={at} selected={value === choice.const}>
            {choice.title ?? choice.const}
          </option>
        ))}
      </select>
    );
  const isNumber = field.type === 'number' || field.type === 'integer';
  const isTime = field.format === 'date-time';
  function read(input: HTMLInputElement) {
    const text = input.value;
    const isRounded = isNumber && /^-?\d+$/.test(text) && !Number.isSafeInteger(Number(text));
    input.setCustomValidity(isRounded ? 'This number has too many digits to be sent exactly.' : '');
    onChange(text === '' ? undefined : isNumber ? Number(text) : isTime ? new Date(text).toISOString() : text);
  }
  const usual = String(field.default ?? '');
  return (
    <input
      {...named}
      {...INPUTS[field.format ?? field.type ?? '']}
      dir="auto"
      min={field.minimum}
      max={field.maximum}
      required={required}
      defaultValue={isTime ? localTime(usual) : usual}
      onInput={({ currentTarget }) => read(currentTarget)}
    />
  );
}

/** A time as the browser's picker takes it: the user's own, with no zone. */
function localTime(text: string): string {
  const time = new Date(text);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 19) ?? '';
}

function boundsOf({ minimum, maximum, minLength, maxLength, minItems, maxItems }: Field): string | undefined {
  const [least, most] = [minimum ?? minLength ?? minItems, maximum ?? maxLength ?? maxItems];
  const unit = (minLength ?? maxLength) === undefined ? '' : ' characters';
  if (least === undefined) return most === undefined ? undefined : `At most ${most}${unit}.`;
  return most === undefined ? `At least ${least}${unit}.` : `From ${least} to ${most}${unit}.`;
}

/** Python's servers write an optional field as "this, or null". */
export function withoutNull({ anyOf, ...field }: Field): Field {
  const [only, ...others] = anyOf?.filter(({ type }) => type !== 'null') ?? [];
  return only && only.const === undefined && others.length === 0 ? { ...only, ...field } : { ...field, anyOf };
}

const choicesOf = ({ oneOf, anyOf, enum: values, enumNames }: Field): Field[] | undefined =>
  oneOf ?? anyOf ?? values?.map((value, at) => ({ const: value, title: enumNames?.[at] }));

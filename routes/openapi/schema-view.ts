import { html, type Part, prose } from './html.ts';
import { referredName, type Schema, schemasIn } from './json-schema.ts';

const branchesOf = ({ anyOf, oneOf, allOf }: Schema) => schemasIn(anyOf ?? oneOf ?? allOf);
const joined = (parts: Part[], word: string) => parts.map((part, at) => [at > 0 && word, part]);

/** A schema's type in a few words. Named ones are links. */
export function typeOf(schema: Schema): Part {
  const name = referredName(schema);
  if (name) return html`<a href="#${name}">${name}</a>`;
  const values = schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);
  if (values)
    return joined(
      values.map((value) => html`<code>${JSON.stringify(value)}</code>`),
      ' | ',
    );
  const branches = branchesOf(schema);
  if (branches.length > 0) {
    if (branches.every(({ properties }) => properties)) return 'object';
    return joined(branches.map(typeOf), schema.allOf ? ' and ' : ' | ');
  }
  const [items] = schemasIn(schema.items);
  if (items) return items.anyOf ? ['list of (', typeOf(items), ')'] : ['list of ', typeOf(items)];
  return [schema.format ?? [schema.type ?? 'any'].flat().join(' | '), boundsOf(schema)];
}

function boundsOf({ minimum, exclusiveMinimum, maximum, maxLength, default: usual }: Schema): Part {
  const bounds = [
    minimum !== undefined && `from ${minimum}`,
    exclusiveMinimum !== undefined && `above ${exclusiveMinimum}`,
    maximum !== undefined && `up to ${maximum}`,
    maxLength !== undefined && `up to ${maxLength} characters`,
    usual !== undefined && `default ${JSON.stringify(usual)}`,
  ].filter(Boolean);
  return bounds.length > 0 && html` <small>${bounds.join(', ')}</small>`;
}

export function fieldRow(name: string, note: Part, schema: Schema, description = schema.description): Part {
  return html`<div class="field"><div><code>${name}</code> <small>${note}</small></div>
<div><span class="type">${typeOf(schema)}</span>${description && html`<p>${prose(description)}</p>`}</div>
${shapesIn(schema).map((shape) => html`<details><summary>${titleOf(shape)}</summary>${fieldsOf(shape)}</details>`)}</div>`;
}

/** A named schema: its fields, or those of each shape that it may take. */
export function schemaView(schema: Schema): Part {
  if (schema.properties) return fieldsOf(schema);
  return shapesIn(schema).map((shape) => html`<h4>${titleOf(shape)}</h4>${fieldsOf(shape)}`);
}

function fieldsOf({ properties = {}, required = [] }: Schema): Part {
  return Object.entries(properties).map(([name, field]) =>
    fieldRow(name, required.includes(name) && 'required', schemasIn(field)[0] ?? {}),
  );
}

/** The objects in a schema that have no name of their own. */
function shapesIn(schema: Schema): Schema[] {
  return schema.properties ? [schema] : [...branchesOf(schema), ...schemasIn(schema.items)].flatMap(shapesIn);
}

/** By the field that tells a union's shapes apart, if it has one. */
function titleOf({ properties = {} }: Schema): Part {
  for (const name of ['event', 'role', 'type']) {
    const [field] = schemasIn(properties[name]);
    if (field?.const ?? field?.enum) return [`${name}: `, typeOf(field)];
  }
  return 'Fields';
}

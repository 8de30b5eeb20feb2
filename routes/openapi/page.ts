import { createHash } from 'node:crypto';
import type { ApiDocument, Content } from './document.ts';
import { exampleRequest, exampleResponse, type Route } from './examples.ts';
import { html, type Part, prose } from './html.ts';
import type { Schema } from './json-schema.ts';
import { fieldRow, schemaView, typeOf } from './schema-view.ts';
import { STYLE } from './style.ts';

const STYLE_HASH = createHash('sha256').update(STYLE.text).digest('base64');

export const PAGE_HEADERS = {
  'content-type': 'text/html; charset=utf-8',
  'content-security-policy': `default-src 'none'; style-src 'sha256-${STYLE_HASH}'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`,
  'x-content-type-options': 'nosniff',
};

const titleOf = ({ method, path }: Route) => html`<span class="method ${method}">${method}</span> ${path}`;

/** The document as one page, with no script and nothing to load. */
export function renderPage({ info, tags, paths, components }: ApiDocument): string {
  const routes = Object.entries(paths).flatMap(([path, operations]) =>
    Object.entries(operations).map(([method, operation]) => ({ ...operation, method, path })),
  );
  const byTag = (view: (route: Route) => Part) =>
    tags.map(({ name }) => [html`<h2>${name}</h2>`, routes.filter((route) => route.tags.includes(name)).map(view)]);
  const schemas = Object.entries(components.schemas);
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${info.title}</title>
<style>${STYLE}</style>
</head>
<body>
<nav aria-label="Contents">
${byTag((route) => html`<a href="#${route.operationId}">${titleOf(route)}</a>`)}
<h2>Schemas</h2>${schemas.map(([name]) => html`<a href="#${name}">${name}</a>`)}
</nav>
<main>
<h1>${info.title} <small>${info.version}</small></h1>
${info.description.split('\n\n').map((paragraph) => html`<p>${prose(paragraph)}</p>`)}
<p>The examples take the key from <code>$KEY</code>, and ids from the variables in their addresses. Their responses show the shape of an answer, without most optional fields.</p>
<p>For programs: <a href="openapi.json">openapi.json</a></p>
${byTag((route) => routeView(route, components.schemas))}
<h2>Schemas</h2>
${schemas.map(
  ([name, schema]) =>
    html`<section id="${name}"><h3>${name}</h3><p>${prose(schema.description)}</p>${schemaView(schema)}</section>`,
)}
</main>
</body>
</html>`.text;
}

function routeView(route: Route, named: Record<string, Schema>): Part {
  const { operationId, summary, security, parameters = [], requestBody, responses } = route;
  const response = exampleResponse(route, named);
  return html`<section id="${operationId}">
<h3>${titleOf(route)}</h3>
<p>${summary}.${security?.length === 0 && ' It needs no key.'}</p>
<pre tabindex="0" aria-label="Example request">${exampleRequest(route, named)}</pre>
${response && html`<h4>Example response</h4><pre tabindex="0" aria-label="Example response">${response}</pre>`}
${requestBody && html`<h4>Body</h4>${contentView(requestBody.content)}`}
${parameters.length > 0 && html`<h4>Parameters</h4>`}
${parameters.map(({ name, in: place, schema, description }) => fieldRow(name, place, schema, description))}
<h4>Responses</h4>
${Object.entries(responses).map(
  ([status, { description, content }]) =>
    html`<div class="field"><code>${status}</code><div><p>${prose(description)}</p>${contentView(content)}</div></div>`,
)}
</section>`;
}

function contentView(content: Content = {}): Part {
  return Object.entries(content).map(
    ([type, { schema }]) => html`<div>${schema?.$ref && typeOf(schema)} <small>${type}</small></div>`,
  );
}

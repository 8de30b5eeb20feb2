import { html } from './html.ts';

export const STYLE = html`
:root { color-scheme: light dark; --page: #fff; --text: #1c2128; --quiet: #59636e; --line: #d9dee4; --tint: #f3f5f7; --link: #0a5bc4; --write: #17703a; --delete: #b92534 }
@media (prefers-color-scheme: dark) {
  :root { --page: #12161c; --text: #e3e8ee; --quiet: #9aa5b1; --line: #303842; --tint: #1c222b; --link: #7db7ff; --write: #6bd48f; --delete: #ff9098 }
}
* { box-sizing: border-box }
body { margin: 0; display: grid; grid-template-columns: 20rem minmax(0, 58rem); background: var(--page); color: var(--text); font: 15px/1.55 system-ui, sans-serif }
nav { position: sticky; top: 0; height: 100vh; overflow: auto; padding: 1rem 1.25rem; border-right: 1px solid var(--line); font-size: 13px }
nav a { display: block; padding: 2px 0; color: inherit }
nav h2 { margin: 1.1rem 0 .3rem; font-size: inherit; color: var(--quiet) }
main { padding: 1rem 2.5rem 4rem; overflow-wrap: anywhere }
main h2 { margin-top: 3rem }
section { margin: 1.25rem 0; padding: 1rem 1.25rem; border: 1px solid var(--line); border-radius: 8px; scroll-margin: 1rem }
section:target { border-color: var(--link) }
h3 { margin: 0; font-size: 1.05rem }
h4 { margin: 1.1rem 0 .3rem }
a { color: var(--link); text-decoration: none }
a:hover { text-decoration: underline }
code { font: .9em ui-monospace, monospace }
pre { max-height: 22rem; margin: .5rem 0; padding: .6rem .8rem; overflow: auto; border-radius: 6px; background: var(--tint); font: 13px/1.5 ui-monospace, monospace }
p code { padding: 1px 4px; border-radius: 4px; background: var(--tint) }
small, .type, summary { color: var(--quiet) }
summary { cursor: pointer }
.method { display: inline-block; min-width: 4.4em; font: bold .85em ui-monospace, monospace; text-transform: uppercase; color: var(--write) }
.get { color: var(--link) }
.delete { color: var(--delete) }
.field { display: grid; grid-template-columns: 14rem minmax(0, 1fr); gap: 0 1rem; padding: .4rem 0; border-top: 1px solid var(--line) }
.field p { margin: 0 }
.field details { grid-column: 1 / -1; padding-left: 1rem }
@media (max-width: 60rem) {
  body, .field { display: block }
  nav { position: static; height: auto; max-height: 40vh; border: 0; border-bottom: 1px solid var(--line) }
  main { padding: 1rem }
}
`;

/** Markup that is safe to send. Only `html` makes it. */
class Html {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

export type { Html };
export type Part = Html | string | false | undefined | Part[];

/** A template whose values are escaped, unless they came from `html` themselves. */
export function html(markup: TemplateStringsArray, ...values: Part[]): Html {
  return new Html(markup.map((piece, at) => piece + render(values[at])).join(''));
}

function render(part: Part): string {
  if (part instanceof Html) return part.text;
  if (Array.isArray(part)) return part.map(render).join('');
  return (part || '').replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);
}

/** Text with `code` in backticks. */
export function prose(text = ''): Part {
  return text.split('`').map((piece, at) => (at % 2 ? html`<code>${piece}</code>` : piece));
}

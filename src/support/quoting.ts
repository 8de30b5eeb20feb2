// Whether what comes next in a model's Markdown is something that it shows, rather than something that it says.

const MAX_LEAD_CHARS = 300;
const EXAMPLE =
  /\b(?:examples?(?![./_-]\w)|e\.g\.|for instance|samples?\s*:|such as|like (?:this|so|the following)|looks? (?:something )?like|hypothetical|illustrat)/i;

const count = (text: string, pattern: RegExp) => text.match(pattern)?.length ?? 0;

/** The end of the last line that has words, leaving out a fence that has just opened. */
export function leadOf(before: string): string {
  const lead = before
    .trimEnd()
    .slice(-MAX_LEAD_CHARS)
    .replace(/\s*```\w*$/, '');
  return lead.slice(lead.lastIndexOf('\n') + 1);
}

export const introducesExample = (before: string): boolean => EXAMPLE.test(leadOf(before));

/** Whether the text ends inside a code block, inline code, a block quote or quotation marks. */
export function endsInQuotation(before: string): boolean {
  let fence = '';
  let paragraph = '';
  const lines = before.split('\n');
  for (const line of lines) {
    const [, marks = '', rest = ''] = /^[\s>*+\d.-]*(`{3,}(?!`)(?!.*`)|~{3,})(.*)/.exec(line) ?? [];
    if (!fence) fence = marks;
    else if (marks.startsWith(fence) && !rest.trim()) fence = '';
    paragraph = fence || marks || !line.trim() ? '' : `${paragraph}\n${line}`;
  }
  const line = lines.at(-1) ?? '';
  return (
    fence !== '' ||
    /^(?: {4}|\t)/.test(line) ||
    /^ *>/m.test(paragraph) ||
    /['‘]$/.test(line) ||
    count(paragraph, /`+/g) % 2 === 1 ||
    count(paragraph, /(?<!\\)"/g) % 2 === 1 ||
    count(paragraph, /[“«「]/g) > count(paragraph, /[”»」]/g) ||
    count(before, /<(?:code|pre|blockquote)\b/g) > count(before, /<\/(?:code|pre|blockquote)>/g)
  );
}

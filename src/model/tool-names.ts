const MAX_WRITTEN_CHARS = 500;

// In gpt-oss's format some tokens bring a word along, as in `<|channel|>commentary`.
const CONTROL_TOKEN =
  /<\|(?:channel|constrain|start)\|>\s*(?:commentary|analysis|final|assistant)?\s*(?:json|code)?|<[|｜][^<>]*>|<\/?(?:tool_call|function|arg_key|arg_value)>|\[(?:TOOL_CALLS|ARGS)\]/;
const DECORATION = /^(?:to=|<?function=|["'`])+|(?:\(\)|:\d+|["'`>])+$/g;
const NAMESPACE = /^(?:functions?|tools?|default_api)(?:[.:/]|__)/i;
const SOURCE = /^.+?(?:\.|__)/;

const bare = (name: string) => name.toLowerCase().replace(/[\s_.:/-]/g, '');

/** The one offered tool that `written` is a spelling of. A name with other letters is never taken for it. */
export function mendToolName(written: string, offered: readonly string[]): string | undefined {
  if (offered.includes(written)) return written;
  if (written.length > MAX_WRITTEN_CHARS) return undefined;
  const pieces = written.split(CONTROL_TOKEN).map((piece) => piece.trim().replace(DECORATION, ''));
  const [name, ...others] = new Set(pieces.filter(bare));
  if (!name || others.length > 0) return undefined;
  if (offered.includes(name)) return name;
  const forms = [name, name.replace(NAMESPACE, '')];
  const bareForms = forms.map(bare).filter(Boolean);
  const fitting = [
    offered.filter((tool) => forms.includes(tool) || bare(tool) === bare(name)),
    offered.filter((tool) => bareForms.includes(bare(tool))),
    offered.filter((tool) => bareForms.includes(bare(tool.replace(SOURCE, '')))),
  ].find((tools) => tools.length > 0);
  return fitting?.length === 1 ? fitting[0] : undefined;
}

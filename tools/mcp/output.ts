import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { decodeText } from '../../src/support/decode.ts';
import { markIntegers, tryParseExact, unmarkIntegers } from '../../src/support/exact-json.ts';
import { canonicalJson } from '../../src/support/json.ts';
import { ToolOutput } from '../../src/tools/tool.ts';

const TEXT_TYPE = /^text\/|[/+](json|xml|yaml)\b/;

/** A result as a model can take it: text and images. Other bytes are only described. */
export function outputOf({ content = [], structuredContent }: CallToolResult): ToolOutput<string> {
  const images: string[] = [];
  const binary = (label: string, base64: string, type = 'application/octet-stream') => {
    if (type.startsWith('image/')) images.push(`data:${type};base64,${base64}`);
    const text = TEXT_TYPE.test(type) ? decodeText(Buffer.from(base64, 'base64')) : undefined;
    if (text !== undefined) return `[${label}]\n${text}`;
    return `[${label}: ${type}, ${Buffer.byteLength(base64, 'base64')} bytes]`;
  };
  const describe = (block: ContentBlock): string => {
    switch (block.type) {
      case 'text':
        return block.text;
      case 'image':
        return binary('Image', block.data, block.mimeType);
      case 'audio':
        return binary('Audio', block.data, block.mimeType);
      case 'resource_link':
        return `[Link to ${block.uri}: ${block.description ?? block.name}]`;
      case 'resource': {
        const { resource } = block;
        const label = `Resource ${resource.uri}`;
        return 'text' in resource ? `[${label}]\n${resource.text}` : binary(label, resource.blob, resource.mimeType);
      }
    }
  };
  const texts = content.map(describe);
  if (structuredContent !== undefined && !repeats(structuredContent, content, texts))
    texts.push(unmarkIntegers(JSON.stringify(structuredContent)));
  return new ToolOutput(texts.join('\n'), images);
}

/** Most servers say the same thing twice: as JSON text, or by wrapping the content in an object of one key. */
function repeats(structured: unknown, content: ContentBlock[], texts: string[]): boolean {
  const values = Object.values(Object(structured));
  const forms = new Set([structured, ...(values.length === 1 ? values : [])].map(canonicalJson));
  return [content, ...texts, ...texts.map(parseMarked)].some((said) => forms.has(canonicalJson(said)));
}

/** With long integers as structured content has them. */
const parseMarked = (text: string): unknown => JSON.parse(JSON.stringify(markIntegers(tryParseExact(text) ?? null)));

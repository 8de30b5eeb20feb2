import type { ModelPart } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import type { Ignore } from '../dialect.ts';
import { inlineData } from '../shared/attachments.ts';
import type { SupportedUrls, Traits } from './model.ts';

export type PartWriter = (part: ModelPart, place: 'message' | 'result') => JsonObject;

/** v4 has one form for a file. v3 has one for messages, and four for tool results. */
export function partWriter({ version }: Traits, supported: SupportedUrls, ignore: Ignore): PartWriter {
  return (part, place) => {
    if (part.type === 'text') return { type: 'text', text: part.text };
    const isImage = part.type === 'image_url';
    const address = isImage ? part.image_url.url : part.file.file_data;
    const filename = isImage ? undefined : part.file.filename || undefined;
    const kind = isImage ? 'image' : 'file';

    const inline = inlineData(address);
    if (inline) {
      const { mediaType, data } = inline;
      const file = { type: 'file', filename, mediaType };
      if (version === 'v4') return { ...file, data: { type: 'data', data } };
      return { ...file, data, type: place === 'result' ? `${kind}-data` : 'file' };
    }

    const mediaType = isImage ? imageTypeOf(address) : 'application/pdf';
    // Sending it anyway would fail this request, and every later one of the conversation.
    if (!URL.canParse(address) || !isSupported(address, mediaType, supported)) {
      ignore('attachments', 'This model cannot read some attachments by address. Send them as data URLs.');
      return { type: 'text', text: '[An attachment was left out: this model cannot read it by address.]' };
    }
    const url = new URL(address);
    if (version === 'v4') return { type: 'file', filename, mediaType, data: { type: 'url', url } };
    if (place === 'result') return { type: `${kind}-url`, url: address, mediaType };
    return { type: 'file', filename, mediaType, data: url };
  };
}

/** Gemini wants a full type even for an address, so it is guessed. */
function imageTypeOf(address: string): string {
  return `image/${/\.(png|gif|webp)($|[?#])/i.exec(address)?.[1]?.toLowerCase() ?? 'jpeg'}`;
}

function isSupported(address: string, mediaType: string, supported: SupportedUrls): boolean {
  return Object.entries(supported).some(
    ([types, patterns]) =>
      mediaType.startsWith(types.replace(/\*.*/, '')) && patterns.some((one) => one.test(address.toLowerCase())),
  );
}

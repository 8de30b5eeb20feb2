import { unescape as percentDecoded } from 'node:querystring';
import { fileURLToPath } from 'node:url';
import type { z } from 'zod';
import { describeIssues, explainIssue } from '../../src/protocol/problems.ts';
import { readTextFile } from '../../src/support/decode.ts';
import { ConfigError, messageOf } from '../../src/support/errors.ts';
import { isObject, pointerPath, tryParseJson, valueAt } from '../../src/support/json.ts';
import { quote } from '../../src/support/text.ts';
import { isWebUrl } from '../../src/support/urls.ts';

const MAX_REF_CHAIN = 32;
const MAX_YAML_ALIASES = 10_000;

/** A value in a document, which knows where it is. */
export class SpecPart {
  readonly url: URL;
  readonly path: string[];
  readonly value: unknown;

  constructor(url: URL, path: string[], value: unknown) {
    this.url = url;
    this.path = path;
    this.value = value;
  }

  at(...keys: string[]): SpecPart {
    return new SpecPart(this.url, [...this.path, ...keys], valueAt(this.value, keys));
  }

  /** The members of an object or an array. */
  entries(): [string, SpecPart][] {
    return typeof this.value === 'object' ? Object.keys(this.value ?? {}).map((key) => [key, this.at(key)]) : [];
  }

  as<Shape>(schema: z.ZodType<Shape>): Shape {
    const result = schema.safeParse(this.value, { error: explainIssue });
    if (result.success) return result.data;
    throw this.fault(describeIssues(result.error.issues).join('; '));
  }

  fault(cause: string): ConfigError {
    return new ConfigError([nameOf(this.url), this.path.join('.'), cause].filter(Boolean).join(': '));
  }
}

/** Without a URL's query and password, which may be credentials. */
export const nameOf = (url: URL) => (url.protocol === 'file:' ? fileURLToPath(url) : url.origin + url.pathname);

/** Gives the text, and the address at which it was found. */
export type Download = (url: URL) => Promise<{ url: URL; text: string }>;

/** A spec and the files that it refers to, each read once, when first needed. */
export class Documents {
  readonly #download: Download;
  /** The files that were referred to, and could not be fetched. */
  readonly missed: URL[] = [];
  readonly #opened = new Map<string, Promise<SpecPart>>();

  constructor(download: Download) {
    this.#download = download;
  }

  open(address: URL): Promise<SpecPart> {
    const opened = this.#opened.get(address.href) ?? this.#read(address);
    this.#opened.set(address.href, opened);
    return opened;
  }

  async #read(address: URL): Promise<SpecPart> {
    const { url, text } = isWebUrl(address)
      ? await this.#download(address).catch((error: unknown) => {
          this.missed.push(address);
          throw error;
        })
      : { url: address, text: readTextFile(fileURLToPath(address)) };
    const root = new SpecPart(url, [], await parse(text, url));
    this.#opened.set(url.href, Promise.resolve(root));
    return root;
  }

  /** What the `$ref` in this object points to. */
  async target(holder: SpecPart): Promise<SpecPart> {
    const ref = String(holder.at('$ref').value);
    const [file = '', fragment = ''] = ref.split('#');
    if (!URL.canParse(file, holder.url.href)) throw holder.fault(`the $ref ${quote(ref)} is not an address`);
    const url = new URL(file, holder.url);
    const allowed = isWebUrl(holder.url)
      ? isWebUrl(url) && url.origin === holder.url.origin
      : isWebUrl(url) || url.protocol === 'file:';
    if (!allowed) throw holder.fault(`the $ref ${quote(ref)} leads outside the document's own origin`);
    const pointer = percentDecoded(fragment);
    if (/^[^/]/.test(pointer))
      throw holder.fault(`the $ref ${quote(ref)} must be a JSON Pointer, such as #/components/schemas/Name`);
    const root = await this.open(url).catch((error: unknown) => {
      throw holder.fault(messageOf(error));
    });
    const target = root.at(...pointerPath(pointer));
    if (target.value === undefined) throw holder.fault(`the $ref ${quote(ref)} points to nothing`);
    return target;
  }

  /** The part itself, or the end of its chain of references. */
  async follow(start: SpecPart): Promise<SpecPart> {
    let part = start;
    for (let hops = 0; isReference(part); hops++) {
      if (hops === MAX_REF_CHAIN) throw start.fault('its $ref leads in a circle');
      part = await this.target(part);
    }
    return part;
  }
}

export const isReference = ({ value }: SpecPart) => isObject(value) && typeof value.$ref === 'string';

/** JSON is tried first for its speed. Broken JSON falls to the YAML parser, whose errors name line and column. */
async function parse(text: string, url: URL): Promise<unknown> {
  const json = tryParseJson(text);
  if (json !== undefined) return json;
  const yaml = await import('yaml');
  try {
    return yaml.parse(text, { merge: true, maxAliasCount: MAX_YAML_ALIASES, logLevel: 'error' });
  } catch (error) {
    throw new ConfigError(`${nameOf(url)}: ${messageOf(error).split(':\n', 1)[0]}`);
  }
}

import { type Dispatcher, EnvHttpProxyAgent, fetch } from 'undici';
import { z } from 'zod';
import { tryParseJson } from '../../../src/support/json.ts';
import { head } from '../../../src/support/text.ts';
import type { Tool } from '../../../src/tools/tool.ts';
import { functionTool } from '../../function-tool.ts';
import { readStart, reasonOf } from '../responses.ts';
import { type Env, textSetting } from '../settings.ts';
import { chooseService, type Hit, type SearchService } from './services.ts';

const DEFAULT_COUNT = 8;
const MAX_ANSWER_BYTES = 2_000_000;
const MAX_FIELD_CHARS = 1000;

export function webSearch(env: Env): Tool {
  const service = chooseService(env);
  const dispatcher = proxyAgent(env);
  const redact = (text: string) => (service.secret ? text.replaceAll(service.secret, '[secret]') : text);
  const line = (text: string) => head(redact(text), MAX_FIELD_CHARS).replace(/\s+/g, ' ').trim();
  const describe = ({ title, url, date, snippet }: Hit) =>
    [title, url, date, snippet].flatMap((field) => (field ? line(field) : [])).join('\n');

  return functionTool({
    name: 'web_search',
    description: 'Searches the web, and returns the title, address and a short extract of each result.',
    parameters: z.object({
      query: z.string().trim().min(1).max(400),
      count: z.int().min(1).max(20).nullish().describe(`How many results. The default is ${DEFAULT_COUNT}.`),
    }),
    repeatable: true,
    timeoutMs: 20_000,
    async execute({ query, count }, { signal }) {
      const wanted = count ?? DEFAULT_COUNT;
      const hits = await ask(service, service.url(query, wanted), dispatcher, signal).catch((error: unknown) => {
        throw new Error(`${service.name}: ${line(reasonOf(error))}`);
      });
      return hits.slice(0, wanted).map(describe).join('\n\n') || 'Nothing was found.';
    },
  });
}

async function ask(service: SearchService, url: URL, dispatcher: Dispatcher, signal: AbortSignal): Promise<Hit[]> {
  const headers = { accept: 'application/json', ...service.headers };
  // A redirect would take the key to another host.
  const response = await fetch(url, { headers, dispatcher, signal, redirect: 'manual' });
  if (!response.ok) {
    await response.body?.cancel();
    throw new Error(`it answered ${response.status}. ${service.hints[response.status] ?? ''}`);
  }
  const { bytes, complete } = await readStart(response, MAX_ANSWER_BYTES);
  if (!complete) throw new Error(`its answer is over ${MAX_ANSWER_BYTES} bytes.`);
  const hits = service.hits(tryParseJson(bytes.toString()));
  if (!hits) throw new Error('its answer is not a list of results. Check its address.');
  return hits;
}

function proxyAgent(env: Env): Dispatcher {
  // Empty strings, because for `undefined` undici would look in `process.env`.
  const read = (name: string) => textSetting(env, name) ?? textSetting(env, name.toUpperCase()) ?? '';
  const proxy = (name: string) => read(name).replace(/^(?!.*:\/\/)(?=.)/, 'http://');
  return new EnvHttpProxyAgent({
    httpProxy: proxy('http_proxy'),
    httpsProxy: proxy('https_proxy'),
    noProxy: read('no_proxy'),
  });
}

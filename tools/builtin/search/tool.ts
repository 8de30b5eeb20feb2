import { type Dispatcher, request } from 'undici';
import { z } from 'zod';
import { requestFault } from '../../../src/support/connection-faults.ts';
import { tryParseJson } from '../../../src/support/json.ts';
import { redactor } from '../../../src/support/redact.ts';
import { head } from '../../../src/support/text.ts';
import type { Tool } from '../../../src/tools/tool.ts';
import type { ToolEnvironment } from '../../environment.ts';
import { functionTool } from '../../function-tool.ts';
import { ACCEPTED_ENCODINGS, discard, readBody } from '../../http/read-body.ts';
import { chooseService, type Hit, type SearchService } from './services.ts';

const DEFAULT_COUNT = 8;
const MAX_ANSWER_BYTES = 2_000_000;
const MAX_FIELD_CHARS = 1000;

export function webSearch({ env, network: { dispatcher } }: ToolEnvironment): Tool {
  const service = chooseService(env);
  const redact = redactor(service.secret ? [service.secret] : [], '[secret]');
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
      const hits = await ask(service, query, count ?? DEFAULT_COUNT, { dispatcher, signal }).catch((error: unknown) => {
        throw new Error(`${service.name}: ${line(requestFault(error))}`);
      });
      return hits.map(describe).join('\n\n') || 'Nothing was found.';
    },
  });
}

async function ask(
  service: SearchService,
  query: string,
  count: number,
  options: { dispatcher: Dispatcher; signal: AbortSignal },
): Promise<Hit[]> {
  const headers = {
    accept: 'application/json',
    'accept-encoding': ACCEPTED_ENCODINGS,
    'user-agent': 'Stepstream',
    ...service.headers,
  };
  // No redirect is followed, because it could take the key to another host.
  const response = await request(service.url(query, count), { headers, ...options });
  if (response.statusCode !== 200) {
    discard(response.body);
    throw new Error(`it answered ${response.statusCode}. ${service.hints[response.statusCode] ?? ''}`);
  }
  const { bytes, truncated } = await readBody(response, MAX_ANSWER_BYTES);
  if (truncated) throw new Error(`its answer is over ${MAX_ANSWER_BYTES} bytes.`);
  const hits = service.hits(tryParseJson(bytes.toString()), count);
  if (!hits) throw new Error('its answer is not a list of results. Check its address.');
  return hits;
}

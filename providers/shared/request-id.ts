import { asObject } from './loose-json.ts';

const ID_HEADERS = ['x-request-id', 'request-id', 'apim-request-id', 'x-amzn-requestid'];

/** What a vendor's support knows a request by, from the headers of its response. */
export function requestIdIn(headers: unknown): string | undefined {
  const given = asObject(headers);
  const name = ID_HEADERS.find((each) => given[each]);
  return name && String(given[name]);
}

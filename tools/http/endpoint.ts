import { messageOf } from '../../src/support/errors.ts';
import { isObject, type JsonObject } from '../../src/support/json.ts';
import { quote } from '../../src/support/text.ts';
import { keepingLongIntegers } from '../../src/tools/long-integers.ts';
import { OutcomeUnknown, type Tool, type ToolContext } from '../../src/tools/tool.ts';
import type { ToolEnvironment } from '../environment.ts';
import { type HeaderRequest, type HeadersConfig, headersFor } from '../headers.ts';
import type { HttpRequest } from './redirects.ts';
import { MAX_RESPONSE_BYTES, resultOfResponse } from './result.ts';
import { hideCredentials } from './secrets.ts';
import { send } from './send.ts';

/** A tool whose calls are HTTP requests. */
export interface Endpoint extends Omit<Tool, 'execute'> {
  method: string;
  /** The configured address, with whatever credentials it holds. */
  base: URL;
  headers: HeadersConfig | undefined;
  /** Throws where the arguments cannot be sent as data. */
  requestFor(args: JsonObject): Omit<HttpRequest, 'method'>;
}

export function endpointTool(endpoint: Endpoint, { network, logger }: ToolEnvironment): Tool {
  const { name, description, parameters, method, isUncallable } = endpoint;
  const { dispatcher } = network;
  const validate = keepingLongIntegers(endpoint.validate);
  const lookUpHeaders = (context: ToolContext) =>
    configuredHeaders(endpoint.headers, context).catch((error: unknown) => {
      // It may quote a credential store, so it is not for the model or the caller.
      logger.error({ tool: name }, `The headers of a tool could not be looked up: ${messageOf(error)}`);
      throw new Error("The request was not sent: its headers could not be looked up. The server's log says why.");
    });
  return {
    name,
    description,
    parameters,
    isUncallable,
    policy: { ...endpoint.policy, repeatable: endpoint.policy.repeatable ?? (method === 'GET' || method === 'HEAD') },
    async validate(args) {
      const checked = await validate(args);
      try {
        if (checked.valid) endpoint.requestFor(checked.value as JsonObject);
        return checked;
      } catch (error) {
        return { valid: false, problems: [messageOf(error)] };
      }
    },
    async execute(args, context) {
      const request = endpoint.requestFor(args as JsonObject);
      const configured = await lookUpHeaders(context);
      const headers = { ...request.headers, 'idempotency-key': context.idempotencyKey, ...configured };
      const redact = hideCredentials(endpoint.base, configured);
      const options = { dispatcher, signal: context.signal, maxBytes: MAX_RESPONSE_BYTES };
      const response = await send({ ...request, method, headers }, options).catch((error: unknown) => {
        throw new (error instanceof OutcomeUnknown ? OutcomeUnknown : Error)(redact(messageOf(error)));
      });
      return resultOfResponse(response, redact);
    },
  };
}

/** With names in lower case, so that they replace any other spelling. */
export async function configuredHeaders(
  config: HeadersConfig | undefined,
  request: HeaderRequest,
): Promise<Record<string, string>> {
  const headers = await headersFor(config, request);
  if (!isObject(headers)) throw new Error('the function must return an object');

  return Object.fromEntries(
    Object.entries(headers).map(([name, value]) => {
      if (typeof value !== 'string') throw new Error(`the header ${quote(name)} is not a string`);
      return [name.toLowerCase(), value.trim()];
    }),
  );
}

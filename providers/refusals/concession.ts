import type { ModelRequest } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import type { Api } from '../dialect.ts';

/** Something that a request does without, because the provider has refused it by name. */
export interface Concession {
  /** Two with one key are the same. */
  key: string;
  /** What the caller is told. Absent for what the caller never asked for. */
  notice?: { setting: string; reason: string };
  /** By default it applies to every request to the model. */
  appliesTo?(request: ModelRequest): boolean;
  request?(request: ModelRequest): ModelRequest;
  body?(body: JsonObject): JsonObject;
  api?: Api;
  /** The tools are to be described in the prompt. */
  toolsInWords?: true;
  /** It says nothing of other requests, and is not remembered. */
  once?: true;
}

/** A request as it was sent. */
export interface Sent {
  request: ModelRequest;
  api: Api;
  body: JsonObject;
  hasFormat: boolean;
  /** Whether the operator left the choice of API to us. */
  apiIsOurs: boolean;
}

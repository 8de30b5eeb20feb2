import { bareLoop } from './bare-loop.js';
import { aiSdk, mastra, openAiAgents } from './peers.js';
import { pipe } from './pipe.js';
import { stepstream } from './stepstream.js';
import { stepstreamOnPostgres } from './stepstream-postgres.js';

/**
 * A server that listens on `PORT`, answers `GET /health` and streams server-sent events from `POST /chat`.
 *
 * @typedef {object} Contestant
 * @property {string} name As on the command line.
 * @property {string} title As in the table.
 * @property {URL} entry The program to start.
 * @property {string} [path] Where it is asked, if not there.
 * @property {Record<string, string>} [env] What it needs besides the port and the provider's address.
 * @property {() => Promise<Record<string, string>>} [freshEnv] What each of its processes needs anew.
 * @property {string} [unavailable] Why it cannot run on this machine.
 * @property {() => void} [install] Fetches its packages, if they are missing.
 * @property {Record<string, {entry?: URL, env?: object}>} [dialects] What differs for a workload that names its dialect.
 *   Without this, it sits those out.
 * @property {string[]} [skips] The workloads that it sits out.
 * @property {(messages: object[], toolNames: string[]) => object} body Builds the request.
 * @property {(answer: {text: string, finished: boolean}, event: string, data: string) => void} read
 *   Applies one event to the answer, and throws if it reports a failure.
 */

/** @type {Contestant[]} */
export const contestants = [stepstream, stepstreamOnPostgres, bareLoop, pipe, aiSdk, mastra, openAiAgents];

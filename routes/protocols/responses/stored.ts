import type { Core } from '../../../src/core.ts';
import type { Caller } from '../../../src/policy/caller.ts';
import type { Ending } from '../../../src/protocol/events.ts';
import { Refusal } from '../../../src/protocol/refusal.ts';
import type { Reading } from '../../../src/service/leg-reading.ts';
import { quote } from '../../../src/support/text.ts';
import { unlessNotFound } from '../find-run.ts';
import { type LegName, parseResponseId } from './ids.ts';
import type { Echo } from './response.ts';

export interface StoredResponse {
  name: LegName;
  reading: Reading;
  echo: Echo;
}

/** An id that is unknown, someone else's, or of a response that was not to be stored gets one and the same refusal. */
export async function followResponse(core: Core, caller: Caller, id: string, field?: string): Promise<StoredResponse> {
  const name = parseResponseId(id);
  const reading = name && (await core.legs.read(caller, name.runId, name.leg).catch(unlessNotFound));
  if (name && reading?.echo) return { name, reading, echo: reading.echo as Echo };
  reading?.reader.close();
  throw new Refusal('not_found', `There is no response ${quote(id)}.`, { field });
}

/** The response as it stands, and its ending if it has one. */
export async function responseSoFar(core: Core, caller: Caller, id: string, field?: string) {
  const stored = await followResponse(core, caller, id, field);
  return { ...stored, ending: endingSoFar(stored.reading) };
}

export async function previousResponse(core: Core, caller: Caller, id: string | undefined) {
  if (id === undefined) return undefined;
  const field = 'previous_response_id';
  const previous = await responseSoFar(core, caller, id, field);
  if (previous.ending) return previous;
  throw new Refusal('invalid_request', `${field}: that response is still in progress.`, { field });
}

/** Closes the reader. An error without an id is the reader's own, and no ending of the run. */
function endingSoFar({ reader }: Reading): Ending | undefined {
  try {
    for (let event = reader.next(); event; event = reader.next()) {
      if (event.event === 'process_step') continue;
      if (event.id === undefined) throw reader.whyNoEnding;
      return event;
    }
    return undefined;
  } finally {
    reader.close();
  }
}

import type { ExportLine } from '../src/protocol/export.ts';
import { StepstreamError } from './errors.ts';
import { readLines } from './events.ts';
import { type Call, type ClientOptions, send } from './http.ts';

/** Resolves once the server has accepted the request. The loop over the lines throws unless the export is whole. */
export async function readExport(options: ClientOptions, call: Call): Promise<AsyncIterable<ExportLine>> {
  const { body } = await send(options, call);
  return wholeExport(body as ReadableStream<Uint8Array>);
}

async function* wholeExport(body: ReadableStream<Uint8Array>): AsyncIterable<ExportLine> {
  let last: ExportLine | undefined;
  for await (const lines of readLines(body)) {
    for (const text of lines) {
      last = JSON.parse(text) as ExportLine;
      if (last.type === 'error') throw new StepstreamError(last.data.code, last.data.message);
      yield last;
    }
  }
  if (last?.type !== 'end') throw new StepstreamError('connection_lost', 'The export was cut off before its end.');
}

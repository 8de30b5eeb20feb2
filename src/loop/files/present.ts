import { readText } from '../../files/text.ts';
import type { ActiveRun } from '../../live/active-run.ts';
import { fileIdOf, filenameOf, urlOf } from '../../log/attachments.ts';
import type { InternalMessage } from '../../log/entries.ts';
import type { PdfPart } from '../../model/provider.ts';
import { BYTES_PER_TOKEN, estimateAttachment, estimateFile, sum } from '../../model/tokens.ts';
import { type Attachment, attachmentsOf, mapAttachments, NO_CONTENT, type Part } from '../../protocol/messages.ts';
import { FileGone, type FileStore, type StoredFile } from '../../store/file-store.ts';
import { type Bytes, type Fillings, slotFor } from '../../support/slots.ts';
import { head, quote } from '../../support/text.ts';
import { refusedIn } from './refused.ts';
import { Shortfalls } from './shortfalls.ts';

/** Of the images and PDFs in one request. As base64 this stays below the 32 MB that the strictest large vendor takes. */
const MAX_MEDIA_BYTES = 20 * 2 ** 20;
/** Of the text of all the files in one request: more than any window holds. */
const MAX_TEXT_BYTES = 8 * 2 ** 20;

const REFUSED = 'the provider would not take it';
const CROWDED = `a request has room for ${MAX_MEDIA_BYTES / 2 ** 20} MB of images and PDFs`;
const TOO_LONG = "the model's context has no room for all of it";

/** A history in which each attachment has become what a model can take: an image, a PDF, text or a note. */
export interface Presented {
  history: InternalMessage[];
  files?: Fillings;
  notices: { code: string; content: string }[];
}

/** What of a run it takes to read its files. */
export type FileReader = Pick<ActiveRun, 'state' | 'files' | 'interrupted' | 'maxFileText' | 'holdFileText'>;

/** One attachment of the history. */
interface Item {
  part: Attachment;
  at: number;
  /** Absent where the part is an address, has its bytes in it, or names a file that is gone. */
  file?: StoredFile;
  /** Why an image or a PDF cannot go as it is. */
  obstacle?: string;
  text?: string;
}

type Stored = Item & { file: StoredFile };

export const hasAttachments = (history: InternalMessage[]): boolean =>
  history.some(({ content }) => Array.isArray(content) && content.some(({ type }) => type !== 'text'));

/** The history has been fitted to its budget. With `inWords`, everything becomes text or a note. */
export async function presentFiles(history: InternalMessage[], run: FileReader, inWords = false): Promise<Presented> {
  try {
    return await present(history, run, inWords);
  } catch (error) {
    if (!(error instanceof FileGone)) throw error;
    return presentFiles(history, run, inWords);
  }
}

async function present(history: InternalMessage[], run: FileReader, inWords: boolean): Promise<Presented> {
  const { state, files: store } = run;
  const refused = refusedIn(history, state);
  const items = await itemsOf(history, state.owner, store);
  for (const item of items) {
    const { part, at, file } = item;
    if (file?.isUnusable || file?.isTooLargeUnpacked) item.obstacle = file.problem;
    else if (inWords) item.obstacle = 'only text is read here';
    else if (refused.asBytes(part, at)) item.obstacle = REFUSED;
    else if (file?.kind === 'pdf' && estimateAttachment(part) < estimateFile(file)) item.obstacle = TOO_LONG;
  }
  const stored = items.filter((item): item is Stored => item.file !== undefined);
  makeRoom(stored.filter(goesAsBytes));

  const readable = stored.filter(({ file }) => file.textBytes !== undefined);
  for (const item of readable) if (refused.asText(item.part, item.at)) item.obstacle = REFUSED;
  const toRead = withinRoom(
    readable.filter(({ part, at }) => !refused.asText(part, at)),
    Math.min(MAX_TEXT_BYTES, run.maxFileText),
  );
  await run.holdFileText(sum(toRead, textBytesOf));
  if (run.interrupted) return { history, notices: [] };
  for (const item of toRead)
    item.text = framed(
      item.file,
      await readText(store, item.file, textBytesOf(item)),
      isCut(item),
      state.spec.references,
    );

  const files = new Map<string, Bytes>();
  for (const { file } of stored.filter(goesAsBytes))
    files.set(file.hash, { size: file.size, read: () => store.read(file) });
  const shortfalls = new Shortfalls();
  const parts = items.map((item) => partFor(item, shortfalls)).reverse();
  return {
    history: history.map((message) => mapAttachments(message, (part) => parts.pop() ?? part)),
    files: files.size > 0 ? files : undefined,
    notices: shortfalls.notices(),
  };
}

async function itemsOf(history: InternalMessage[], owner: string, store: FileStore): Promise<Item[]> {
  const items: Item[] = history.flatMap((message, at) => attachmentsOf(message).map((part) => ({ part, at })));
  const found = new Map<string, StoredFile | undefined>();
  for (const item of items) {
    const id = fileIdOf(item.part);
    if (id && !found.has(id)) found.set(id, await store.find(id, owner));
    item.file = id ? found.get(id) : undefined;
  }
  return items;
}

const goesAsBytes = (item: Item): boolean =>
  !item.obstacle && (item.file?.kind === 'image' || item.file?.kind === 'pdf');

/** When a message's files do not fit, all earlier ones give way at once. So the prompt's start changes seldom. */
function makeRoom(media: Stored[]): void {
  let kept: typeof media = [];
  let bytes = 0;
  for (const item of media) {
    const { size } = item.file;
    if (bytes + size > MAX_MEDIA_BYTES && size <= MAX_MEDIA_BYTES) {
      for (const earlier of kept) if (earlier.at < item.at) earlier.obstacle = CROWDED;
      kept = kept.filter(goesAsBytes);
      bytes = sum(kept, ({ file }) => file.size);
    }
    if (bytes + size > MAX_MEDIA_BYTES) item.obstacle = CROWDED;
    else {
      kept.push(item);
      bytes += size;
    }
  }
}

/** The newest are served first. */
function withinRoom(items: Stored[], room: number): Stored[] {
  let left = room;
  return items.toReversed().filter((item) => {
    const fits = textBytesOf(item) <= left;
    if (fits) left -= textBytesOf(item);
    else if (!goesAsBytes(item)) item.obstacle = TOO_LONG;
    return fits;
  });
}

const textBytesOf = ({ part, file }: Item): number =>
  Math.min(file?.textBytes ?? 0, estimateAttachment(part) * BYTES_PER_TOKEN);

const isCut = (item: Item): boolean => item.file?.isCut === true || textBytesOf(item) < (item.file?.textBytes ?? 0);

function framed({ id, name, type }: StoredFile, text: string, isCut: boolean, references = false): string {
  const reference = references
    ? `\n[To give a tool this file's whole text, write {{file:${id}}} as the argument.]`
    : '';
  const cut = isCut ? '\n[Cut: this is only the start of the file.]' : '';
  return `<file name=${JSON.stringify(name)} type="${type}">\n${text}${cut}\n</file>${reference}`;
}

function partFor(item: Item, shortfalls: Shortfalls): Part {
  const { part, file, obstacle, text } = item;
  const name = file?.name ?? filenameOf(part) ?? fileIdOf(part);
  const leftOut = (why: string, more = ''): Part => {
    shortfalls.add('left_out', name, why);
    return { type: 'text', text: `[An attachment${name ? `, ${quote(name)},` : ''} was left out: ${why}.${more}]` };
  };
  if (file && goesAsBytes(item)) return asBytes({ ...item, file });
  if (text !== undefined) {
    if (isCut(item))
      shortfalls.add('cut', name, textBytesOf(item) === file?.textBytes ? 'it is too long to read whole' : TOO_LONG);
    else if (obstacle && file?.kind === 'pdf') shortfalls.add('as_text', name, obstacle);
    if (file?.guessedEncoding)
      shortfalls.add(
        'guessed',
        name,
        `it was read as ${file.guessedEncoding}. If letters look wrong, save it as UTF-8`,
      );
    return { type: 'text', text };
  }
  if (file)
    return leftOut(
      [...new Set([obstacle, file.problem])].filter(Boolean).join(', and ') || `models cannot read ${file.type}`,
    );
  if (fileIdOf(part)) return leftOut('it has been deleted, or has expired');
  const url = urlOf(part) ?? '';
  if (url === NO_CONTENT) return leftOut('its content is missing or broken');
  if (part.type === 'file' && !/^data:/i.test(url))
    return leftOut('files are not fetched by address', /^http/i.test(url) ? ` It is at ${head(url, 2000)}` : '');
  return obstacle ? leftOut(obstacle) : part;
}

/** The type follows the bytes, whatever the caller called them. */
function asBytes({ part, file, text }: Stored): Attachment | (PdfPart & Attachment) {
  const url = `data:${file.type};base64,${slotFor(file.hash)}`;
  const { stored } = part;
  if (file.kind === 'image')
    return { type: 'image_url', image_url: { ...(part.type === 'image_url' && part.image_url), url } };
  // An upload has a name of its own.
  const filename = filenameOf(part) ?? (urlOf(part) ? undefined : file.name);
  return { type: 'file', file: { filename, file_data: url }, text, stored };
}

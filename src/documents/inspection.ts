import { head } from '../support/text.ts';
import { MAX_TEXT_CHARS } from './limits.ts';

export interface Inspection {
  /** The media type, which follows the bytes. A file's labels only choose among kinds of text. */
  type: string;
  /** An `image` is one that models take: PNG, JPEG, GIF or WebP. SVG is `text`. */
  kind: 'image' | 'pdf' | 'document' | 'text' | 'other';
  /** Well-formed, without NUL, and at most `MAX_TEXT_CHARS` long. */
  text?: string;
  /** There was more text than that. */
  isCut?: boolean;
  /** The text did not say how it is encoded and is not UTF-8, so letters beyond ASCII may be wrong. */
  guessedEncoding?: string;
  pages?: number;
  /** Why there is no text, as a clause for a notice. */
  problem?: string;
  /** A PDF that vendors would refuse too, so it must not be sent as it is. One that is only damaged they may yet read. */
  isUnusable?: boolean;
  isTooLargeUnpacked?: boolean;
  /** Reading it ran out of time or crashed, which may be no fault of the file. */
  isUnread?: boolean;
}

/** What reading a file found. It has a type and a kind only where it knows better than the file's first bytes. */
export type Findings = Partial<Inspection>;

export const DAMAGED: Findings = { problem: 'it is damaged' };
export const PROTECTED: Findings = { problem: 'it is protected by a password' };
export const TOO_LARGE_TO_READ: Findings = { problem: 'it is too large to read' };
export const TOO_LARGE_UNPACKED: Findings = { problem: 'it is far larger unpacked', isTooLargeUnpacked: true };

/** The text in a form that every database and every vendor takes. */
export function withText(text: string, isPartial = false): Findings {
  const whole = text.replaceAll('\0', '');
  const isCut = isPartial || whole.length > MAX_TEXT_CHARS;
  return { text: head(whole, MAX_TEXT_CHARS).toWellFormed(), ...(isCut && { isCut }) };
}

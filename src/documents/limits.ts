import { MEGABYTE } from '../support/memory.ts';

export const MAX_TEXT_CHARS = 2_000_000;

/** For reading one file. */
export const LIMITS = { timeoutMs: 20_000, heapMb: 256, wasmMb: 512 };

/** Real documents unpack to 5 to 50 times their size, and the smallest to more. */
export const maxUnpackedBytes = (size: number): number => Math.min(Math.max(100 * size, 50 * MEGABYTE), 500 * MEGABYTE);

/** How much of a workbook's sheets is read, in bytes of XML. It is about 200,000 cells. */
export const MAX_SHEETS_BYTES = 10 * MEGABYTE;

/** The sheets, with their strings and styles. */
export const MAX_WORKBOOK_BYTES = 64 * MEGABYTE;

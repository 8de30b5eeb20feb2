import { randomBytes } from 'node:crypto';
import { pdf } from '../../test/helpers/documents.js';

export const FILES = 20;
const FILE_BYTES = 4_000_000;

const aPdf = (number) => pdf([`Report ${number}`], { padding: FILE_BYTES });
const aCsv = () =>
  Buffer.from(
    randomBytes(FILE_BYTES / 2)
      .toString('hex')
      .replace(/(.{9}).(.{9})./g, '$1,$2\n'),
  );

/** What the conversation's files are, and how they are sent. */
export const fileKinds = [
  { name: 'pdf', title: 'PDFs, uploaded', make: aPdf },
  { name: 'pdf-inline', title: 'PDFs, as data URLs', make: aPdf, inlineAs: 'application/pdf' },
  { name: 'csv', title: 'CSVs, uploaded', make: aCsv },
];

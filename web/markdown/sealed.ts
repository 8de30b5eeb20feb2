// Text is sealed to carry it through the Markdown parser, which takes it for one word and so leaves it alone.
// The marks around it are code points that Unicode sets aside for a program's own use.

const SEALED = /\uFDD0([\da-z.]*)\uFDD1/g;

/** With no text it is a letter that takes no room. */
export const seal = (text = ''): string =>
  `\uFDD0${Array.from(text, (char) => char.codePointAt(0)?.toString(36)).join('.')}\uFDD1`;

const open = (code: string) =>
  code.replace(/(\w+)\.?/g, (_, point) => String.fromCodePoint(Number.parseInt(point, 36)));

export const unseal = (text: string): string => text.replace(SEALED, (_, code) => open(code));

/** Plain and unsealed pieces by turns, beginning with a plain one. */
export const piecesOf = (text: string): string[] =>
  text.split(SEALED).map((piece, at) => (at % 2 ? open(piece) : piece));

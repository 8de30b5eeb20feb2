import { createRequire } from 'node:module';

// As much of the DOM as is used here.

export interface Node {
  nodeName: string;
  textContent: string;
  parentNode: Element | null;
  firstChild: Node | null;
  nextSibling: Node | null;
  lastChild: Node | null;
  after(text: string): void;
  before(text: string): void;
  remove(): void;
  replaceWith(text: string): void;
}

export interface Element extends Node {
  outerHTML: string;
  children: ArrayLike<Element>;
  getAttribute(name: string): string | null;
  hasAttribute(name: string): boolean;
  setAttribute(name: string, value: string): void;
  contains(other: Node): boolean;
  matches(selector: string): boolean;
  closest(selector: string): Element | null;
  querySelector(selector: string): Element | undefined;
  querySelectorAll(selector: string): ArrayLike<Element>;
}

export interface Document extends Element {
  body: Element | null;
}

// Domino's own types are declared under another package's name, so it cannot be imported.
const domino: { createDocument(html: string, force: true): Document } = createRequire(import.meta.url)(
  '@mixmark-io/domino',
);

export const parse = (html: string) => domino.createDocument(html, true);

export const all = (root: Element, selector: string) => Array.from(root.querySelectorAll(selector));

export const attribute = (element: Element, name: string) => element.getAttribute(name)?.trim() ?? '';

export const oneLine = (text: string) => text.replace(/\s+/g, ' ').trim();

export const CELL = 'td, th, [role=cell], [role=gridcell], [role=columnheader], [role=rowheader]';

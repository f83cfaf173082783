// Builds the page from nodes. A string only ever becomes a text node, so no data can become markup.
import type { Tone } from './answers/finding.ts';

export type Child = Node | string | false | null | undefined;
export type { Tone };
type Attributes = Readonly<Record<string, string | number | undefined>>;

export const byId = <T extends HTMLElement = HTMLElement>(id: string): T => document.getElementById(id) as T;

function assign(element: HTMLElement | SVGElement, name: string, value: string): void {
  // The content security policy forbids a style attribute, and allows this.
  if (name === 'style') element.style.cssText = value;
  else element.setAttribute(name, value);
}

function build<T extends HTMLElement | SVGElement>(
  element: T,
  attributes: Attributes,
  children: readonly Child[],
): T {
  for (const [name, value] of Object.entries(attributes))
    if (value !== undefined) assign(element, name, String(value));
  element.append(...(children.filter(Boolean) as (Node | string)[]));
  return element;
}

/** An HTML element, with its classes or its attributes. */
export function h(tag: string, attributes: string | Attributes, ...children: Child[]): HTMLElement {
  const all = typeof attributes === 'string' ? { class: attributes || undefined } : attributes;
  return build(document.createElement(tag), all, children);
}

export function svg(tag: string, attributes: Attributes, ...children: Child[]): SVGElement {
  return build(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/**
 * Changes only what differs, so that a selection, the focus and a scroll position survive each update. An element
 * with a `data-key` stays the same element when others come or go before it.
 */
export function show(parent: Element, ...children: Child[]): void {
  patchChildren(parent, h('div', '', ...children));
}

const keyOf = (node: Node): string | null => (node instanceof Element ? node.getAttribute('data-key') : null);

function patchChildren(parent: Node, wanted: Node): void {
  const next = [...wanted.childNodes];
  const keys = new Set(next.map(keyOf));
  const keyed = new Map<string | null, ChildNode>();
  const others: ChildNode[] = [];
  for (const old of [...parent.childNodes]) {
    const key = keyOf(old);
    if (key === null) others.push(old);
    else if (keys.has(key) && !keyed.has(key)) keyed.set(key, old);
    else old.remove();
  }
  const pairs = next.map((node) => {
    const key = keyOf(node);
    const old = key === null ? others.shift() : keyed.get(key);
    keyed.delete(key);
    if (old?.nodeName === node.nodeName) return { node, old };
    old?.remove();
    return { node, old: undefined };
  });
  for (const old of others) old.remove();
  // A node that is moved loses its focus and selection, so the others move around one that has either.
  const selection = getSelection();
  const isInUse = (node: Node): boolean =>
    node.contains(document.activeElement) ||
    (!selection?.isCollapsed && node.contains(selection!.anchorNode));
  pairs.forEach(({ node, old }, i) => {
    const there = (): Node | null => parent.childNodes[i] ?? null;
    if (old && there() !== old && isInUse(old)) while (there() !== old) parent.appendChild(there()!);
    if (there() !== (old ?? node)) parent.insertBefore(old ?? node, there());
    if (!old || old.isEqualNode(node)) return;
    if (node instanceof Element) patchElement(old as HTMLElement, node);
    else patchText(old as Text, node.nodeValue!);
  });
}

/** Word by word from the end, where the words line up, so that a figure which ticks leaves the rest selected. */
function patchText(old: Text, text: string): void {
  const [before, after] = [old.data, text].map((one) => one.split(' ')) as [string[], string[]];
  if (before.length !== after.length) {
    let same = 0;
    while (same < text.length && old.data[same] === text[same]) same++;
    return old.replaceData(same, old.length, text.slice(same));
  }
  for (let i = before.length - 1, end = old.length; i >= 0; end -= before[i--]!.length + 1)
    if (before[i] !== after[i]) old.replaceData(end - before[i]!.length, before[i]!.length, after[i]!);
}

function patchElement(old: HTMLElement, wanted: Element): void {
  // Whether a `details` is open is the reader's choice.
  for (const name of old.getAttributeNames())
    if (name !== 'open' && !wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes)
    if (old.getAttribute(name) !== value) assign(old, name, value);
  patchChildren(old, wanted);
}

export const empty = (text: string, tone: Tone = 'plain'): HTMLElement => h('p', `empty ${tone}`, text);

export const pill = (text: string, tone: Tone): HTMLElement => h('span', `pill ${tone}`, text);

export function bar(share: number, tone: Tone | 'held'): HTMLElement {
  return h('div', `bar ${tone}`, h('div', { style: `width: ${(share * 100).toFixed(1)}%` }));
}

/** A column's classes are `number`, `text` (it wraps) and `wide` (a narrow screen leaves it out). */
type Column<Row> = readonly [title: string, classes: string, cell: (row: Row) => Child | Child[]];

/** A column that is empty in every row is left out. */
export function table<Row>(
  rows: readonly Row[],
  columns: readonly Column<Row>[],
  toneOf?: (row: Row) => Tone,
  keyOf?: (row: Row) => string,
): HTMLElement {
  const filled = columns
    .map(([title, classes, cell]) => ({ title, classes, cells: rows.map((row) => [cell(row)].flat()) }))
    .filter(({ cells }) => cells.flat().some(Boolean));
  const line = (row: Row, i: number): HTMLElement =>
    h(
      'tr',
      { class: toneOf?.(row), 'data-key': keyOf?.(row) },
      ...filled.map(({ title, classes, cells }) =>
        h('td', { class: classes || undefined, 'data-key': title }, ...cells[i]!),
      ),
    );
  return h(
    'table',
    '',
    h('thead', '', h('tr', '', ...filled.map(({ title, classes }) => h('th', classes, title)))),
    h('tbody', '', ...rows.map(line)),
  );
}

// Builds the page from nodes. A string only ever becomes a text node, so no data can become markup.

export type Child = Node | string | false | null | undefined;
export type Tone = 'ok' | 'warn' | 'bad' | 'plain';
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

/** Changes only what differs, so that a selection, the focus and a scroll position survive each update. */
export function show(parent: Element, ...children: Child[]): void {
  patchChildren(parent, h('div', '', ...children));
}

function patchChildren(parent: Node, wanted: Node): void {
  const next = [...wanted.childNodes];
  while (parent.childNodes.length > next.length) parent.lastChild!.remove();
  next.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.appendChild(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old.isEqualNode(node)) return;
    else if (node instanceof Element) patchElement(old as HTMLElement, node);
    else old.nodeValue = node.nodeValue;
  });
}

function patchElement(old: HTMLElement, wanted: Element): void {
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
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
): HTMLElement {
  const filled = columns
    .map(([title, classes, cell]) => ({ title, classes, cells: rows.map((row) => [cell(row)].flat()) }))
    .filter(({ cells }) => cells.flat().some(Boolean));
  const line = (row: Row, i: number): HTMLElement =>
    h('tr', toneOf?.(row) ?? '', ...filled.map(({ classes, cells }) => h('td', classes, ...cells[i]!)));
  return h(
    'table',
    '',
    h('thead', '', h('tr', '', ...filled.map(({ title, classes }) => h('th', classes, title)))),
    h('tbody', '', ...rows.map(line)),
  );
}

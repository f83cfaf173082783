// Shows all of a key, a value or a dead letter. It lies over the page, so no refresh touches it.
import { printable } from '../../base/printable.ts';
import { empty, h, show } from './dom.ts';
import { grouped, plural } from './words.ts';

/** A browser takes seconds to lay out megabytes, so a long text is shown a part at a time. */
const PART_LENGTH = 20_000;

export type Field = readonly [label: string, text: string | null];

const title = h('h2', { id: 'whole-title' });
const fields = h('div', 'fields');
const dialog = h(
  'dialog',
  { id: 'whole', class: 'card', 'aria-labelledby': 'whole-title' },
  h(
    'div',
    'heading',
    title,
    button('Close', () => dialog.close()),
  ),
  fields,
) as HTMLDialogElement;
document.body.append(dialog);
let turn = 0;

export async function openWhole(name: string, load: () => Promise<readonly Field[]>): Promise<void> {
  const own = ++turn;
  show(title, name);
  fields.replaceChildren(empty('Loading…'));
  dialog.showModal();
  const content = await load().then(
    (all) => all.flatMap(([label, text]) => (text === null ? [] : section(label, text))),
    (error: Error) => [empty(error.message, 'bad')],
  );
  if (own === turn) fields.replaceChildren(...content);
}

function button(label: string, onclick: () => void): HTMLElement {
  return Object.assign(h('button', 'small', label), { onclick });
}

function section(label: string, text: string): HTMLElement {
  const code = h('code', { tabindex: 0 });
  const place = h('span', 'quiet');
  const said = h('span', { class: 'quiet', role: 'status' });
  const parts = Math.max(1, Math.ceil(text.length / PART_LENGTH));
  // A part must not end in the middle of a character.
  const startOf = (n: number): number =>
    n * PART_LENGTH + Number(text.codePointAt(n * PART_LENGTH - 1)! > 0xffff);
  let part = 0;
  function turnTo(next: number): void {
    part = (next + parts) % parts;
    show(
      code,
      text
        .slice(startOf(part), startOf(part + 1))
        .split('\n')
        .map(printable)
        .join('\n'),
    );
    show(
      place,
      parts > 1 && `part ${grouped(part + 1)} of ${grouped(parts)} · ${plural(text.length, 'character')}`,
    );
    code.scrollTop = 0;
  }
  turnTo(0);
  return h(
    'section',
    { 'aria-label': label },
    h(
      'div',
      'controls',
      h('h3', '', label),
      place,
      said,
      parts > 1 && button('Previous', () => turnTo(part - 1)),
      parts > 1 && button('Next', () => turnTo(part + 1)),
      button(parts > 1 ? 'Copy all' : 'Copy', () =>
        show(said, copy(text, code) ? 'Copied' : 'The browser refused to copy'),
      ),
    ),
    code,
  );
}

/** `navigator.clipboard` is missing on a page that comes over plain HTTP from another machine. */
function copy(text: string, shown: HTMLElement): boolean {
  const listener = (event: ClipboardEvent): void => {
    event.clipboardData!.setData('text/plain', text);
    event.preventDefault();
  };
  // Safari copies only while something is selected.
  getSelection()!.selectAllChildren(shown);
  document.addEventListener('copy', listener);
  const isCopied = document.execCommand('copy');
  document.removeEventListener('copy', listener);
  return isCopied;
}

/** A button in a list that is drawn anew. The list's `onOpen` hears of a click. */
export const openButton = (id: string | number, what: string): HTMLElement =>
  h('button', { class: 'small', 'data-open': id, 'aria-label': `Open ${what}` }, 'Open');

export function onOpen(list: HTMLElement, open: (id: string) => unknown): void {
  list.onclick = ({ target }) => {
    const id = (target as HTMLElement).dataset.open;
    if (id !== undefined) open(id);
  };
}

import { byId, empty, h, show } from './dom.ts';

const REFRESH_MS_MIN = 1500;
/** A page that is slow to load twice in a row is loaded less often. */
const REST_FACTOR = 4;

const TYPING_MS = 150;

/** The characters of a text that a list shows. */
export const CLIP = 400;

export function onTyping(input: HTMLInputElement, ask: () => void): void {
  let timer: number | undefined;
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(ask, TYPING_MS);
  };
  input.onkeydown = ({ key }) => {
    if (key !== 'Enter') return;
    clearTimeout(timer);
    ask();
  };
}

export interface Page<Cursor> {
  /** Items with a `data-key`, or a table of such rows. */
  readonly content: readonly HTMLElement[];
  /** Names its first item, if it has any. */
  readonly first: string | undefined;
  readonly next: Cursor | null;
  /** The next load goes on with what this one began, so it follows soon. */
  readonly isUnfinished?: boolean;
  /** Is called if it is still wanted when it comes. */
  onShown?(): void;
}

/** A panel that loads its own pages, and has buttons to go through them. */
export class Pager<Cursor> {
  readonly #panel: HTMLElement;
  readonly #warning = h('p', { class: 'warning', role: 'status' });
  readonly #buttons: HTMLElement;
  readonly #back: HTMLButtonElement;
  readonly #forth: HTMLButtonElement;
  readonly #load: (cursor: Cursor | undefined) => Promise<Page<Cursor>>;
  #cursors: Cursor[] = [];
  /** Unset from a click until its page is there. */
  #page: Page<Cursor> | undefined;
  /** On the way back: the first item of the page that was left. */
  #left: string | undefined;
  #turn = 0;
  #isLoading = false;
  #restUntilMs = 0;
  #lastCostMs = 0;

  constructor(id: string, load: (cursor: Cursor | undefined) => Promise<Page<Cursor>>) {
    this.#panel = byId(id);
    this.#panel.before(this.#warning);
    this.#buttons = byId(`${id}-pager`);
    this.#buttons.hidden = true;
    this.#back = this.#buttons.firstElementChild as HTMLButtonElement;
    this.#forth = this.#buttons.lastElementChild as HTMLButtonElement;
    this.#load = load;
    this.#back.onclick = () => this.#go(this.#cursors.slice(0, -1), this.#page?.first);
    this.#forth.onclick = () => {
      const next = this.#page?.next ?? null;
      if (next !== null) this.#go([...this.#cursors, next]);
    };
  }

  restart(): void {
    this.#go([]);
  }

  /** Loads the page again, unless that was done lately. */
  refresh(): void {
    if (performance.now() >= this.#restUntilMs) void this.#fill();
  }

  #go(cursors: Cursor[], left?: string): void {
    this.#turn++;
    this.#cursors = cursors;
    this.#left = left;
    this.#page = undefined;
    this.#panel.ariaBusy = 'true';
    void this.#fill();
  }

  /** One load at a time, so that typing does not queue up searches on the server. */
  async #fill(): Promise<void> {
    if (this.#isLoading) return;
    const turn = this.#turn;
    const startMs = performance.now();
    this.#isLoading = true;
    const page = await this.#load(this.#cursors.at(-1)).catch((error: Error) => error.message);
    this.#isLoading = false;
    if (turn !== this.#turn) return this.#fill();
    const endMs = performance.now();
    const costMs = typeof page === 'string' || page.isUnfinished ? 0 : endMs - startMs;
    const restMs = Math.min(60_000, REST_FACTOR * Math.min(costMs, this.#lastCostMs));
    this.#lastCostMs = costMs;
    this.#restUntilMs = endMs + Math.max(REFRESH_MS_MIN, restMs);
    if (typeof page === 'string') return this.#showFailure(page);
    // What a page held may be gone. It is then empty, or has filled up with the items of the one that was left.
    if (this.#cursors.length > 0 && (page.first === undefined || page.first === this.#left))
      return this.#go(this.#cursors.slice(0, -1), this.#left);
    this.#showPage(page);
  }

  #showFailure(text: string): void {
    this.#panel.ariaBusy = 'false';
    show(this.#warning, this.#page && `${text} What is below may be out of date.`);
    if (!this.#page) this.#panel.replaceChildren(empty(text, 'bad'));
  }

  #showPage(page: Page<Cursor>): void {
    if (!this.#page) {
      this.#panel.replaceChildren();
      this.#panel.scrollTop = 0;
    }
    this.#page = page;
    this.#left = undefined;
    this.#panel.ariaBusy = 'false';
    show(this.#warning);
    const focused = document.activeElement;
    const hadFocus = this.#panel.contains(focused) || this.#buttons.contains(focused);
    show(this.#panel, ...withSelected(this.#panel, page.content));
    page.onShown?.();
    this.#back.disabled = this.#cursors.length === 0;
    this.#forth.disabled = page.next === null;
    this.#buttons.hidden = this.#back.disabled && this.#forth.disabled;
    // A button that is gone or disabled would drop the focus.
    if (hadFocus && (!focused!.isConnected || focused!.matches(':disabled')))
      this.#panel.focus({ preventScroll: true });
  }
}

/** An item that has left the page stays at its end, for as long as text is selected in it. */
function withSelected(panel: HTMLElement, content: readonly HTMLElement[]): Node[] {
  const { isCollapsed, anchorNode } = getSelection()!;
  const itemsIn = (parent: Element): HTMLElement[] => [
    ...parent.querySelectorAll<HTMLElement>('.item, tbody tr'),
  ];
  const held = isCollapsed ? undefined : itemsIn(panel).find((item) => item.contains(anchorNode));
  const wanted = h('div', '', ...content);
  const items = itemsIn(wanted);
  if (held && items.length > 0 && !items.some(({ dataset }) => dataset.key === held.dataset.key)) {
    held.classList.add('left');
    items.at(-1)!.after(held.cloneNode(true));
  }
  return [...wanted.childNodes];
}

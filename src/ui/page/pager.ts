import { byId, empty, show, type Child } from './dom.ts';

const REFRESH_MS_MIN = 1500;
/** A page that is slow to load is loaded less often. */
const REST_FACTOR = 4;

export interface Page<Cursor> {
  readonly content: readonly Child[];
  readonly next: Cursor | null;
}

/** A panel that loads its own pages, and has buttons to go through them. */
export class Pager<Cursor> {
  readonly #panel: HTMLElement;
  readonly #buttons: HTMLElement;
  readonly #back: HTMLButtonElement;
  readonly #forth: HTMLButtonElement;
  readonly #load: (cursor: Cursor | undefined) => Promise<Page<Cursor>>;
  #cursors: Cursor[] = [];
  #next: Cursor | null = null;
  #turn = 0;
  #restUntilMs = 0;

  constructor(id: string, load: (cursor: Cursor | undefined) => Promise<Page<Cursor>>) {
    this.#panel = byId(id);
    this.#buttons = byId(`${id}-pager`);
    this.#buttons.hidden = true;
    this.#back = this.#buttons.firstElementChild as HTMLButtonElement;
    this.#forth = this.#buttons.lastElementChild as HTMLButtonElement;
    this.#load = load;
    this.#back.onclick = () => this.#go(this.#cursors.slice(0, -1));
    this.#forth.onclick = () => this.#next !== null && this.#go([...this.#cursors, this.#next]);
  }

  restart(): void {
    this.#go([]);
  }

  /** Loads the page again, unless that was done lately. */
  refresh(): void {
    if (performance.now() >= this.#restUntilMs) void this.#fill();
  }

  #go(cursors: Cursor[]): void {
    this.#cursors = cursors;
    this.#next = null;
    this.#panel.scrollTop = 0;
    void this.#fill();
  }

  async #fill(): Promise<void> {
    const turn = ++this.#turn;
    const startMs = performance.now();
    this.#restUntilMs = Infinity;
    const page = await this.#load(this.#cursors.at(-1)).catch((error: Error) => error);
    if (turn !== this.#turn) return;
    const endMs = performance.now();
    const failed = page instanceof Error;
    this.#restUntilMs =
      endMs + Math.max(REFRESH_MS_MIN, failed ? 0 : Math.min(60_000, REST_FACTOR * (endMs - startMs)));
    if (failed) return show(this.#panel, empty(page.message, 'bad'));
    show(this.#panel, ...page.content);
    this.#next = page.next;
    this.#back.disabled = this.#cursors.length === 0;
    this.#forth.disabled = page.next === null;
    this.#buttons.hidden = this.#back.disabled && this.#forth.disabled;
  }
}

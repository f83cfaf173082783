// Reads one commit in pages while a run goes on. Redis has no snapshots, so a reader sets a pin: until it is
// released or its lease ends, each commit keeps for it the rows that it replaces.
import { randomUUID } from 'node:crypto';
import { messageOf } from '../../base/errors.ts';
import { compareText } from '../../base/key.ts';
import { isDenied } from '../../io/redis/errors.ts';
import { fieldsOfList, type HeadFields } from './head.ts';
import { readInterrupted, rowsOf, type Columns, type Namespace, type Stamp } from './namespace.ts';
import type { Row } from '../text-rows.ts';
import { HEAD, PAGE } from './scripts.ts';
import { PIN } from './writing-scripts.ts';

const LEASE_MS = 120_000;
export const PAGE_ROWS = 1000;
const PAGE_CHARACTERS = 2 ** 21;

interface Range {
  readonly min?: string;
  readonly max?: string;
  /** The size of the first page. Later ones follow the size of the rows. */
  readonly rows?: number;
}

/** Without a pin it writes nothing, and throws `READ_INTERRUPTED` if the state changes between two pages. */
export class View {
  readonly #space: Namespace;
  #pin = '';
  #stamp: Stamp | undefined;
  #renewal: NodeJS.Timeout | undefined;

  constructor(space: Namespace) {
    this.#space = space;
  }

  /** Gives the head of the commit that is read from here on. A reader that may not write goes without a pin. */
  async pin(): Promise<HeadFields> {
    const pin = randomUUID();
    try {
      const head = await this.#tell(pin, 'set');
      this.#pin = pin;
      // If the lease cannot be renewed, the next page says so.
      this.#renewal = setInterval(() => void this.#tell(pin, 'renew').catch(() => {}), LEASE_MS / 6).unref();
      return fieldsOfList(head);
    } catch (error) {
      if (!isDenied(error) && !/: (READONLY|MISCONF|NOREPLICAS) /.test(messageOf(error))) throw error;
      return this.head();
    }
  }

  /** As `pin`, without one. */
  async head(): Promise<HeadFields> {
    const [stamp, head] = await this.#space.stamped<string[]>(HEAD, []);
    this.#stamp = stamp;
    return fieldsOfList(head);
  }

  async *pages(table: string, { min = '[', max = '+', rows = PAGE_ROWS }: Range = {}): AsyncGenerator<Row[]> {
    for (;;) {
      const args = [this.#pin, table, min, max, String(rows)];
      const [stamp, [now, old, last]] = await this.#space.stamped<[Columns, Columns, string | null]>(
        PAGE,
        args,
      );
      this.#stamp ??= stamp;
      if (!this.#pin && String(stamp) !== String(this.#stamp)) throw readInterrupted(this.#space.shown);
      const page = old[0].length === 0 ? rowsOf(now) : asItWas(now, old);
      if (page.length > 0) yield page;
      if (last === null) return;
      min = `(${last}`;
      const characters = page.reduce((sum, [id, text]) => sum + id.length + text.length, 1);
      rows = Math.min(PAGE_ROWS, rows * 2, Math.ceil((rows * PAGE_CHARACTERS) / characters));
    }
  }

  /** A pin that cannot be released ends with its lease. */
  async close(): Promise<void> {
    clearInterval(this.#renewal);
    if (this.#pin) await this.#tell(this.#pin, 'release').catch(() => {});
  }

  #tell(pin: string, action: 'set' | 'renew' | 'release'): Promise<string[]> {
    return this.#space.run(PIN, [pin, action, String(LEASE_MS)]);
  }
}

function asItWas(now: Columns, old: Columns): Row[] {
  const rows = new Map([...rowsOf(now), ...rowsOf(old)]);
  return [...rows].filter(([, text]) => text !== '').sort(([a], [b]) => compareText(a, b));
}

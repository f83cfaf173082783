// One HBase table through the REST gateway. A row's key never goes into a path, where it could not be binary, and where
// to delete the row "schema" would drop the table.
import { randomUUID } from 'node:crypto';
import { refuse } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import { pieces } from '../../base/pieces.ts';
import { HBaseFault, HBaseRefusal, type Answer, type Gateway } from './gateway.ts';

/** As the gateway has them: `key`, `column` (`family:qualifier`) and the value `$` are in base64. */
export interface Cell {
  readonly column: string;
  readonly $: string;
  readonly timestamp?: number;
}

export interface Row {
  readonly key: string;
  readonly Cell: readonly Cell[];
}

export type Attributes = Readonly<Record<string, string | undefined>>;

export interface Schema {
  readonly attributes: Attributes;
  readonly families: ReadonlyMap<string, Attributes>;
}

/** A row of one of Leister's own tables: its values by qualifier, and the token that `swap` takes. */
export interface Versioned {
  readonly version: string;
  readonly values: ReadonlyMap<string, Buffer>;
}

/** The one family of Leister's own tables. */
export const OWN_FAMILY = 'd';
/** The gateway deletes one row for each request. */
export const DELETES_AT_ONCE = 16;
const FOR_EVER = '2147483647';

export const base64 = (value: string | Uint8Array): string => Buffer.from(value).toString('base64');
export const bytesOf = (text: string): Buffer => Buffer.from(text, 'base64');
export const ownCell = (qualifier: string, value: string | Uint8Array): Cell => ({
  column: base64(`${OWN_FAMILY}:${qualifier}`),
  $: base64(value),
});

export const isNoTable = (error: unknown): boolean =>
  error instanceof HBaseRefusal && error.said.startsWith('TableNotFound');

/** For a read that finds nothing in a table that is not there yet. */
export const unlessNoTable = <T, U>(read: Promise<T>, otherwise: U): Promise<T | U> =>
  read.catch((error: unknown) => (isNoTable(error) ? otherwise : Promise.reject(error as Error)));

export class Table {
  readonly name: string;
  /** For messages. */
  readonly shown: string;
  readonly #gateway: Gateway;

  constructor(gateway: Gateway, name: string) {
    this.name = name;
    this.shown = `the table "${name}" at ${gateway.shown}`;
    this.#gateway = gateway;
  }

  async schema(): Promise<Schema> {
    const answer = await this.#send('GET', 'schema');
    const families = this.#gateway.listIn<Attributes>(answer, 'ColumnSchema');
    return {
      attributes: JSON.parse(answer.text) as Attributes,
      families: new Map(families.map((family) => [family.name!, family])),
    };
  }

  warnUnlessDurable({ attributes: { DURABILITY } }: Schema, notice: Notice | undefined): void {
    if (DURABILITY !== 'SKIP_WAL' && DURABILITY !== 'ASYNC_WAL') return;
    notice?.(
      `WARNING: ${this.shown} has DURABILITY ${DURABILITY}, so a crash of a region server loses writes.`,
    );
  }

  /** For one of Leister's own tables. Unless it `creates` a missing one, it writes nothing. */
  async prepareOwn({ creates }: { creates: boolean }, notice?: Notice): Promise<void> {
    const advice = `In the HBase shell, it is made with: create '${this.name}', '${OWN_FAMILY}'`;
    const schema = await unlessNoTable(this.schema(), undefined);
    if (schema) {
      const family = schema.families.get(OWN_FAMILY);
      if (family?.TTL === FOR_EVER) return this.warnUnlessDurable(schema, notice);
      const why = family ? `its family "${OWN_FAMILY}" has a TTL` : `it has no family "${OWN_FAMILY}"`;
      refuse('BAD_TABLE', `Leister cannot keep its records in ${this.shown}: ${why}. ${advice}`);
    }
    if (!creates) return;
    try {
      await this.#send('POST', 'schema', { name: this.name, ColumnSchema: [{ name: OWN_FAMILY }] });
    } catch (error) {
      if (!(error instanceof HBaseRefusal)) throw error;
      refuse('BAD_TABLE', `Cannot create ${this.shown}: ${error.said}. ${advice}`);
    }
  }

  /**
   * Up to `limit` rows from `from` and before `to`. The gateway answers a plain read that has failed as if the row were
   * not there, and a scan alone shows the failure. But that is sure only until its first row, so only an empty answer
   * proves that no rows are left.
   */
  async scan(
    from: string,
    to: string,
    limit: number,
    only: { filter?: string; column?: string } = {},
  ): Promise<Row[]> {
    const query = new URLSearchParams({ startrow: from, endrow: to, limit: String(limit), ...only });
    try {
      return this.#gateway.listIn(await this.#send('GET', `*?${query}`), 'Row');
    } catch (error) {
      // These name a missing table or right.
      if (error instanceof HBaseFault)
        await Promise.all([this.schema(), this.#send('GET', 'multiget?row=-')]);
      throw error;
    }
  }

  async row(key: string): Promise<Row | undefined> {
    return (await this.scan(key, `${key}\0`, 1))[0];
  }

  /**
   * For rows that should all be there: a scan makes sure only of the first that is missing. The keys are of letters,
   * digits, `.`, `_` and `-`, which the gateway reads as they are.
   */
  async rows(keys: readonly string[]): Promise<(Row | undefined)[]> {
    const answer = await this.#send('GET', `multiget?${keys.map((key) => `row=${key}`).join('&')}`);
    const rows = answer.status === 404 ? [] : this.#gateway.listIn<Row>(answer, 'Row');
    const found = new Map(rows.map((row) => [row.key, row]));
    for (const key of keys.filter((key) => !found.has(base64(key)))) {
      const row = await this.row(key);
      if (!row) break;
      found.set(row.key, row);
    }
    return keys.map((key) => found.get(base64(key)));
  }

  /** Each row is written atomically. */
  async put(rows: readonly Row[]): Promise<void> {
    await this.#send('PUT', 'row', { Row: rows });
  }

  /** Deletes a family's cells in these rows, up to `timestamp` or else the server's time. The keys are in base64. */
  async delete(keys: readonly string[], family: string, timestamp?: number): Promise<void> {
    // Only a conditional delete takes its key in the body. The condition is that a cell which nobody writes is missing.
    const cells = [
      { column: base64(family), $: '', timestamp },
      { column: base64(Buffer.concat([Buffer.from(`${family}:leister`), Buffer.of(0xff)])), $: '' },
    ];
    for (const some of pieces(keys, () => 1, DELETES_AT_ONCE)) {
      await Promise.all(
        some.map((key) => this.#send('PUT', 'row?check=delete', { Row: [{ key, Cell: cells }] })),
      );
    }
  }

  async versioned(key: string): Promise<Versioned | undefined> {
    const row = await unlessNoTable(this.row(key), undefined);
    const qualifierOf = ({ column }: Cell): string => bytesOf(column).toString('utf8', OWN_FAMILY.length + 1);
    const values = new Map(row?.Cell.map((cell) => [qualifierOf(cell), bytesOf(cell.$)]));
    const version = values.get('version')?.toString();
    return version === undefined ? undefined : { version, values };
  }

  /**
   * Sets cells of a row if it has this version, or none, and gives its new one. HBase dates them no earlier than the
   * version's cell, so a clock that goes back cannot hide them.
   */
  async swap(key: string, version: string | undefined, cells: readonly Cell[]): Promise<string | undefined> {
    const next = randomUUID();
    // The last cell is the condition, in which an empty value stands for a missing one.
    const Cell = [...cells, ownCell('version', next), ownCell('version', version ?? '')];
    const { status } = await this.#send('PUT', 'row?check=put', { Row: [{ key: base64(key), Cell }] });
    return status === 304 ? undefined : next;
  }

  #send(method: string, path: string, body?: object): Promise<Answer> {
    return this.#gateway.send(method, `${encodeURIComponent(this.name)}/${path}`, body);
  }
}

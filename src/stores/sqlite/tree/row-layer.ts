// The base of a state's entries. Its lines are rows of `entries`, so that SQL finds a key through an index, and a row
// of `spans` holds each block's bounds and checksum.
import type { Stored } from '../../../contracts/store.ts';
import { parseStored } from './entry-lines.ts';
import { BASE, Layer, type Block, type BlockSize, type StoredBlock, type TreeId } from './layer.ts';
import type { Connection } from '../connection.ts';
import { LineBuffer } from './lines.ts';

/** Rows in one statement: a call into SQLite costs more than a row does. */
const GROUP_ROWS = 64;
const PENDING_BYTES = 1 << 16;

const text = (column: string): string => `iif(typeof(${column}) = 'real', number_text(${column}), ${column})`;
const LINE = `concat(key, char(9), subkey, char(31), ${text('value')}, CASE
  WHEN window_start IS NOT NULL
    THEN concat(char(31), ${text('shown')}, char(31), ${text('window_start')}, char(31), ${text('window_end')})
  WHEN shown IS NOT NULL THEN char(31) || ${text('shown')} END, char(10))`;
const bound = (which: string): string =>
  `${which}_key || iif(${which}_subkey = '', '', char(9) || ${which}_subkey)`;
const SELECT = `SELECT ${bound('first')}, ${bound('end')}, sum,
    (SELECT CAST(group_concat(${LINE}, '') AS BLOB) FROM entries WHERE tree = spans.tree
      AND (key, subkey) >= (first_key, first_subkey) AND (key, subkey) < (end_key, end_subkey))
  FROM spans WHERE tree = ? AND (first_key, first_subkey) <= (?, ?) ORDER BY first_key DESC, first_subkey DESC LIMIT 1`;

const repeat = (row: string, rows: number): string => Array<string>(rows).fill(row).join(',');

/** A tree's id is a number of our own, and so may stand in the text. */
const STATEMENTS = {
  plain: (tree: number, rows: number): string =>
    `INSERT OR REPLACE INTO entries (tree, key, subkey, value) VALUES ${repeat(`(${tree},?,'',?)`, rows)}`,
  full: (tree: number, rows: number): string =>
    `INSERT OR REPLACE INTO entries VALUES ${repeat(`(${tree},?,?,?,?,?,?)`, rows)}`,
  deleted: (tree: number, rows: number): string =>
    `DELETE FROM entries WHERE (tree, key, subkey) IN (SELECT * FROM (VALUES ${repeat(`(${tree},?,?)`, rows)}))`,
};

function partsOf(bound: string): [key: string, subkey: string] {
  const tab = bound.indexOf('\t');
  return tab < 0 ? [bound, ''] : [bound.slice(0, tab), bound.slice(tab + 1)];
}

export class RowLayer extends Layer {
  /** Reading one key reads its whole block, row by row. */
  override readonly size: BlockSize = { weight: 2560, lineWeight: 64 };
  #pending: LineBuffer | undefined;

  constructor(file: Connection, tree: TreeId) {
    super(file, tree, BASE);
  }

  /** A fold goes on in order, so it reads no block that has a change pending. */
  override changed(bytes: Buffer, start: number, end: number): void {
    (this.#pending ??= new LineBuffer()).copy(bytes, start, end);
    if (this.#pending.length >= PENDING_BYTES) this.flush();
  }

  override flush(): void {
    if (!this.#pending) return;
    const lines = this.#pending.written.toString();
    this.#pending.length = 0;
    const [plain, full, deleted]: (Stored | null)[][] = [[], [], []];
    for (let at = 0, end; at < lines.length; at = end + 1) {
      const tab = lines.indexOf('\t', at);
      const unit = lines.indexOf('\x1f', tab);
      end = lines.indexOf('\n', unit);
      const key = lines.slice(at, tab);
      const rest = lines.slice(unit + 1, end);
      if (rest === '') deleted!.push(key, lines.slice(tab + 1, unit));
      else if (unit === tab + 1 && !rest.includes('\x1f')) plain!.push(key, parseStored(rest));
      else {
        const fields = rest.split('\x1f');
        full!.push(key, lines.slice(tab + 1, unit));
        for (let i = 0; i < 4; i++) full!.push(fields[i] ? parseStored(fields[i]!) : null);
      }
    }
    this.#run('deleted', deleted!, 2);
    this.#run('plain', plain!, 2);
    this.#run('full', full!, 6);
  }

  #run(kind: keyof typeof STATEMENTS, parameters: readonly (Stored | null)[], width: number): void {
    let at = 0;
    for (const rows of [GROUP_ROWS, 1]) {
      const size = rows * width;
      if (at + size > parameters.length) continue;
      const statement = this.file.sql(STATEMENTS[kind](this.tree.id, rows));
      for (; at + size <= parameters.length; at += size) statement.run(...parameters.slice(at, at + size));
    }
  }

  protected override select(place: string): StoredBlock | undefined {
    return this.file.raw<StoredBlock>(SELECT).get(this.tree.id, ...partsOf(place));
  }

  protected override insert({ first, end }: Block, sum: number): void {
    this.file
      .sql('INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?)')
      .run(this.tree.id, ...partsOf(first), ...partsOf(end), sum);
  }

  protected override delete({ first }: Block): void {
    this.file
      .sql('DELETE FROM spans WHERE tree = ? AND first_key = ? AND first_subkey = ?')
      .run(this.tree.id, ...partsOf(first));
  }
}

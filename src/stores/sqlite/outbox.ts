// Reading and writing the outbox. A sink mostly takes a txid right after its commit, and then gets it from memory.
import type { Backlog, TxidRange } from '../../contracts/notes.ts';
import type { DeliveryPage, OutboxEntry, OutboxPart } from '../../contracts/store.ts';
import { pageWithin } from '../read-limits.ts';
import { deliveryOf, textOf, type OutboxRow } from '../rules.ts';
import type { Connection } from './connection.ts';
import { addToOutbox, auditOutbox, OUTBOX } from './tables.ts';

/** With overlap, a txid may be committed before the one before it is taken. */
const KEPT_TXIDS = 2;

const LATER = 'FROM outbox WHERE sink = ? AND txid = ? AND id >= ? ORDER BY id';

type Kept = OutboxPart & Omit<OutboxRow, 'rows'> & { readonly sum: number };

export function backlogOf(file: Connection, sink: string, { from, to }: TxidRange): Backlog | undefined {
  auditOutbox(file);
  const text = `SELECT count(DISTINCT txid) AS txids, sum(octet_length(rows)) AS bytes, min(txid) AS firstTxid,
    max(txid) AS lastTxid FROM outbox WHERE sink = ? AND txid BETWEEN ? AND ? HAVING count(*) > 0`;
  return file.sql<Backlog>(text).get(sink, from, to);
}

/** Each call is made inside a transaction. */
export class Outbox {
  readonly #file: Connection;
  /** By id. One counts only while the table has its checksum there, so a rollback or a restore does no harm. */
  readonly #kept = new Map<number, Kept>();

  constructor(file: Connection) {
    this.#file = file;
  }

  add(parts: readonly OutboxPart[], txid: number, lineage: string, keeps: boolean): void {
    if (parts.length > 0) this.#forget((kept) => kept.txid <= txid - KEPT_TXIDS || kept.txid > txid);
    for (const { sink, rows } of parts) {
      const { id, sum } = addToOutbox(this.#file, { sink, rows, txid, lineage });
      if (keeps) this.#kept.set(id, { sink, rows, txid, lineage, sum });
    }
  }

  next(sink: string, { bytesMax, from }: DeliveryPage): OutboxEntry | undefined {
    const file = this.#file;
    auditOutbox(file);
    const txid = from?.txid ?? file.value<number | null>('SELECT min(txid) FROM outbox WHERE sink = ?', sink);
    const parts = pageWithin(this.#parts(sink, txid!, from?.part ?? 0), ({ rows }) => rows, bytesMax);
    const last = parts.at(-1);
    return deliveryOf(parts, last && file.value<number>(`SELECT id ${LATER}`, sink, txid, last.id + 1));
  }

  /** Says whether the txid was there. */
  remove(sink: string, txid: number): boolean {
    this.#forget((kept) => kept.sink === sink && kept.txid === txid);
    return OUTBOX.remove(this.#file, 'sink = ? AND txid = ?', sink, txid) > 0;
  }

  *#parts(sink: string, txid: number, fromId: number): Generator<OutboxRow & { id: number }, void, void> {
    const file = this.#file;
    const listed = file.raw<[id: number, sum: number]>(`SELECT id, sum ${LATER}`);
    for (const [id, sum] of listed.iterate(sink, txid, fromId)) {
      const kept = this.#kept.get(id);
      if (kept?.sum === sum && kept.txid === txid) yield { ...kept, id, rows: textOf(kept.rows) };
      else yield* OUTBOX.iterate(file, 'WHERE id = ?', id);
    }
  }

  #forget(isGone: (kept: Kept) => boolean): void {
    for (const [id, kept] of this.#kept) if (isGone(kept)) this.#kept.delete(id);
  }
}

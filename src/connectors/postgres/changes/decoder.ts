// Makes changes of pgoutput's messages about rows. The client library's parser is not used for them: it drops a
// byte order mark from the start of a text, and reads values with the client's global parsers.
import type { Pgoutput } from 'pg-logical-replication';
import type { Table } from './catalog.ts';
import type { Claim } from './position.ts';
import { RowMaker, type PostgresChange, type Texts } from './rows.ts';
import type { Subject } from './subject.ts';
import type { ParseArray } from './values.ts';

const [INSERT, UPDATE, DELETE, NEW, TEXT, NULL] = Buffer.from('IUDNtn');

export const isRowMessage = (message: Buffer): boolean =>
  message[0] === INSERT || message[0] === UPDATE || message[0] === DELETE;

/** A table or partition, as the log has last described it. */
interface Relation {
  readonly table: Table;
  readonly maker: RowMaker;
  readonly order: readonly string[];
  /** Whether the old values in an update or a delete include the primary key. */
  readonly identifies: boolean;
}

export class Decoder {
  readonly #subject: Subject;
  readonly #claim: Claim;
  readonly #parseArray: ParseArray;
  readonly #relations = new Map<number, Relation>();
  #offset = 0;

  constructor(subject: Subject, claim: Claim, parseArray: ParseArray) {
    this.#subject = subject;
    this.#claim = claim;
    this.#parseArray = parseArray;
  }

  /** The catalog is as it should be now, but the log may be from a time when it was not. */
  describe({ relationOid, columns, keyColumns }: Pgoutput.MessageRelation, table: Table): void {
    const sent = columns.filter(({ name }) => !table.generated.some((column) => column.name === name));
    const odd =
      sent.find(
        ({ name, typeOid }) => !table.columns.some((own) => own.name === name && own.type === typeOid >>> 0),
      ) ?? table.columns.find((own) => !sent.some(({ name }) => name === own.name));
    if (odd)
      this.#lose(`the log has changes of ${table.sql} from a time when its column "${odd.name}" differed.`);
    const order = columns.map(({ name }) => name);
    this.#relations.set(relationOid >>> 0, {
      table,
      maker: new RowMaker(table, order, this.#parseArray),
      order,
      identifies: table.key.every((name) => keyColumns.includes(name)),
    });
  }

  truncate({ relations }: Pgoutput.MessageTruncate): void {
    for (const { relationOid } of relations) {
      const table = this.#relations.get(relationOid >>> 0)?.table;
      if (table)
        this.#lose(`${table.sql} was emptied by TRUNCATE, which names no rows. In future, use DELETE.`);
    }
  }

  /** Adds to `changes` what an Insert, Update or Delete message says. */
  decode(message: Buffer, changes: PostgresChange[]): void {
    const relation = this.#relations.get(message.readUInt32BE(1));
    // A publication may have other tables too.
    if (!relation) return;
    const { maker, table } = relation;
    const tag = message[0];
    if (tag !== INSERT && !relation.identifies) {
      this.#lose(
        `the log has changes of ${table.sql} from a time when its replica identity lacked its primary key.`,
      );
    }
    this.#offset = 5;
    const old = message[this.#offset] === NEW ? undefined : this.#tuple(message, relation);
    if (tag === DELETE) return void changes.push(maker.delete(old!));
    const texts = this.#tuple(message, relation, old);
    if (old && !maker.haveSameKey(old, texts)) changes.push(maker.delete(old), maker.put('insert', texts));
    else changes.push(maker.put(tag === INSERT ? 'insert' : 'update', texts));
  }

  #tuple(message: Buffer, { table, order }: Relation, old?: Texts): Texts {
    const texts: (string | null)[] = [];
    // After the tuple's kind and its number of columns.
    let offset = this.#offset + 3;
    for (let i = 0; i < order.length; i++) {
      const kind = message[offset++];
      if (kind === TEXT) {
        const start = offset + 4;
        offset = start + message.readUInt32BE(offset);
        texts.push(message.toString('utf8', start, offset));
      } else if (kind === NULL || table.generated.some(({ name }) => name === order[i])) texts.push(null);
      else texts.push(old?.[i] ?? this.#loseValue(table, order[i]!));
    }
    this.#offset = offset;
    return texts;
  }

  #loseValue({ sql }: Table, column: string): never {
    this.#lose(
      `the log lacks a long value (TOAST) in the column "${column}" of ${sql}, since a row was updated while the ` +
        'table had no REPLICA IDENTITY FULL.',
    );
  }

  #lose(why: string): never {
    this.#subject.lose(why, this.#claim);
  }
}

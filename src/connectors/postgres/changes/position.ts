// What a checkpoint holds of the source. All of it is stored.

/** The first position. It is committed before the slot is made, so that no kill leaves a slot which no state knows. */
export interface Claim {
  /** The server's system identifier and timeline. A place in the log means nothing on another. */
  readonly server: string;
  readonly slot: string;
  readonly publication: string;
}

/** A position after the first copy. */
export interface Place extends Claim {
  /** Every transaction whose commit starts before this has been given. */
  readonly lsn: string;
  readonly marks: Marks;
}

/** `piece` tells apart the positions inside the copy or a transaction, which are never stored. */
export type Position = (Claim | Place) & { readonly piece?: number };

/** What the catalog said, so that a change of which the log says nothing is noticed, even if it was undone since. */
export interface Marks {
  /** The publication's oid, and the transaction that last altered it. */
  readonly publication: string;
  readonly tables: readonly TableMarks[];
}

export interface TableMarks {
  /** As the user gave it. */
  readonly name: string;
  readonly oid: number;
  /** The oid of its primary key. */
  readonly constraint: number;
  readonly columns: readonly ColumnMarks[];
  /** The table itself, and its partitions at every level. */
  readonly parts: readonly PartMarks[];
  /** The enum labels and composite fields within its types. */
  readonly labels: readonly string[];
  /** The oids of the catalog rows that put it into the publication. */
  readonly listings: readonly number[];
}

export interface ColumnMarks {
  readonly name: string;
  readonly number: number;
  readonly type: number;
  /** It changes with every `ALTER COLUMN TYPE`, and with some harmless statements too. */
  readonly stamp: string;
}

export interface PartMarks {
  readonly oid: number;
  /** It changes when the rows are written anew. */
  readonly file: number;
  /** The transaction that made it a partition. */
  readonly link: string;
}

export const isPlace = (position: Position): position is Place => 'lsn' in position;

export function parseLsn(text: string): bigint {
  const [high, low] = text.split('/');
  return (BigInt(`0x${high}`) << 32n) | BigInt(`0x${low}`);
}

export const formatLsn = (lsn: bigint): string =>
  `${(lsn >> 32n).toString(16)}/${(lsn & 0xffff_ffffn).toString(16)}`.toUpperCase();

import { decode, encode } from '../../base/codec.ts';
import type { Input } from '../../contracts/operator.ts';
import type { ShuffleNode } from '../../contracts/plan.ts';
import { NO_LINE, originOf, sortable } from '../chain/cursor.ts';
import { earliest, type SenderRows } from '../merge.ts';
import { NO_TIME, type Chunk } from '../protocol.ts';
import { unspool } from '../spill/spool.ts';

/** Some of a step's rows, presented one at a time: the one at `index`. */
export interface Rows extends Input, SenderRows {
  index: number;
  readonly keys: readonly string[];
  /** How much text they came as, roughly. */
  readonly length: number;
  readonly node: ShuffleNode;
  /** The two parts of its origin. */
  readonly prefix: string;
  readonly line: number;
  /** The value as it was sent, whatever the operator has done to its copy. */
  readonly sentValue: unknown;
  /** The encoded row, if it was sent beside its value. */
  readonly sentRow: string | null | undefined;
}

/** A chunk's rows. Order and origin are put together only when asked for. */
class ChunkReader implements Rows {
  index = 0;
  readonly chunk: Chunk;
  readonly keys: readonly string[];
  readonly #shuffles: readonly ShuffleNode[];
  #values: unknown[] | undefined;
  #pristine: unknown[] | undefined;
  #place = '';
  #placeAt = -1;

  constructor(given: Chunk, shuffles: readonly ShuffleNode[]) {
    const chunk = unspool(given);
    this.chunk = chunk;
    this.keys = chunk.keys.split('\n');
    this.#shuffles = shuffles;
  }

  get node(): ShuffleNode {
    return this.#shuffles[this.#shuffle]!;
  }

  get #shuffle(): number {
    const { shuffles } = this.chunk;
    return shuffles[Math.min(this.index, shuffles.length - 1)]!;
  }

  get port(): number {
    return this.node.port;
  }

  get value(): unknown {
    return (this.#values ??= decode(this.chunk.values) as unknown[])[this.index];
  }

  get text(): string {
    const { values, ends } = this.chunk;
    return values.slice(this.index > 0 ? ends[this.index - 1]! + 1 : 1, ends[this.index]);
  }

  get time(): number {
    const { times } = this.chunk;
    return this.index < times.length ? times[this.index]! : NO_TIME;
  }

  get lastTime(): number {
    const { lastTimes } = this.chunk;
    return this.index < lastTimes.length ? lastTimes[this.index]! : this.time;
  }

  get order(): string {
    return this.lane + this.place;
  }

  get lane(): string {
    const from = this.chunk.provenance;
    return from ? from.laneOrders[from.lanes[this.index]!]! : this.keys[this.index]!;
  }

  get place(): string {
    const from = this.chunk.provenance;
    const i = this.index;
    if (!from || this.#placeAt === i) return this.#place;
    this.#placeAt = i;
    return (this.#place =
      sortable(from.offsets[i]!) + (sortable(this.#shuffle) + sortable(from.siblings[i]!)));
  }

  get origin(): string {
    return originOf(this.prefix, this.line);
  }

  get prefix(): string {
    const from = this.chunk.provenance;
    return from ? from.lanePrefixes[from.lanes[this.index]!]! : `key ${this.keys[this.index]}`;
  }

  get line(): number {
    return this.chunk.provenance?.lines[this.index] ?? NO_LINE;
  }

  get sentValue(): unknown {
    return (this.#pristine ??= decode(this.chunk.values) as unknown[])[this.index];
  }

  get sentRow(): string | null | undefined {
    return this.chunk.provenance?.rows[this.index];
  }

  get length(): number {
    return this.chunk.keys.length + this.chunk.values.length;
  }

  get wave(): number {
    const from = this.chunk.provenance;
    return from?.laneTurns[2 * from.lanes[this.index]!] ?? 0;
  }

  get turn(): number {
    const from = this.chunk.provenance;
    return from?.laneTurns[2 * from.lanes[this.index]! + 1] ?? 0;
  }
}

/** Rows picked from several chunks. */
class MergedRows implements Rows {
  index = 0;
  length = 0;
  readonly keys: string[] = [];
  readonly #readers: ChunkReader[] = [];
  readonly #indexes: number[] = [];

  /** Takes the row that the reader is at. */
  add(reader: ChunkReader): void {
    this.keys.push(reader.keys[reader.index]!);
    this.#readers.push(reader);
    this.#indexes.push(reader.index);
    this.length += reader.length / reader.keys.length;
  }

  get #row(): ChunkReader {
    const reader = this.#readers[this.index]!;
    reader.index = this.#indexes[this.index]!;
    return reader;
  }

  get node(): ShuffleNode {
    return this.#row.node;
  }

  get port(): number {
    return this.#row.port;
  }

  get value(): unknown {
    return this.#row.value;
  }

  get text(): string {
    return this.#row.text;
  }

  get time(): number {
    return this.#row.time;
  }

  get lastTime(): number {
    return this.#row.lastTime;
  }

  get order(): string {
    return this.#row.order;
  }

  get lane(): string {
    return this.#row.lane;
  }

  get place(): string {
    return this.#row.place;
  }

  get origin(): string {
    return this.#row.origin;
  }

  get prefix(): string {
    return this.#row.prefix;
  }

  get line(): number {
    return this.#row.line;
  }

  get sentValue(): unknown {
    return this.#row.sentValue;
  }

  get sentRow(): string | null | undefined {
    return this.#row.sentRow;
  }

  get wave(): number {
    return this.#row.wave;
  }

  get turn(): number {
    return this.#row.turn;
  }
}

/** Rows that a task makes for itself: one value for each of the keys, as if it had come by the node. */
export function madeRows(node: ShuffleNode, keys: readonly string[], value: unknown): Rows {
  const times = { time: NO_TIME, lastTime: NO_TIME, wave: 0, turn: 0 };
  const values = { value, text: encode(value), sentValue: value, sentRow: undefined };
  const place = { order: '', lane: '', place: '', origin: '', prefix: '', line: NO_LINE };
  return { index: 0, keys, length: 0, node, port: node.port, ...place, ...times, ...values };
}

/** Chunk by chunk. Each is taken out of the list, so that it is freed once it is applied. */
export function* rowsInTurn(chunks: Chunk[], shuffles: readonly ShuffleNode[]): Generator<Rows, undefined> {
  while (chunks.length > 0) yield new ChunkReader(chunks.shift()!, shuffles);
}

/** The senders' rows merged, `size` at a time. The chunks are sorted by sender, and are taken out of the list. */
export function* rowsMerged(
  chunks: Chunk[],
  shuffles: readonly ShuffleNode[],
  size: number,
): Generator<Rows, undefined> {
  const senders = [...new Set(chunks.map(({ sender }) => sender))].map((sender) => {
    const left = chunks.splice(0, chunks.findLastIndex((chunk) => chunk.sender === sender) + 1);
    const reader = new ChunkReader(left.shift()!, shuffles);
    return { left, reader, index: 0, wave: reader.wave, turn: reader.turn, order: reader.order };
  });
  while (senders.length > 0) {
    const rows = new MergedRows();
    while (senders.length > 0 && rows.keys.length < size) {
      const next = earliest(senders);
      next.reader.index = next.index++;
      rows.add(next.reader);
      if (next.index === next.reader.keys.length) {
        if (next.left.length === 0) {
          senders.splice(senders.indexOf(next), 1);
          continue;
        }
        next.reader = new ChunkReader(next.left.shift()!, shuffles);
        next.index = 0;
      }
      next.reader.index = next.index;
      ({ wave: next.wave, turn: next.turn, order: next.order } = next.reader);
    }
    yield rows;
  }
}

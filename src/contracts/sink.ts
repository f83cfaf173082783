import type { Awaitable, ConnectorContext } from './source.ts';

/** Identifies one delivery. A txid means something only within its lineage. */
export interface Delivery {
  readonly lineage: string;
  readonly txid: number;
}

/** What a sink may know of the state without owning it. */
export interface SinkCheckContext<M> extends ConnectorContext {
  /** The store's lineage now. Deliveries made before a savepoint was restored keep their own. */
  readonly lineage: string;
  /**
   * Asks the store for its last txid, leaving out those committed while the sink could not be opened. A target that
   * held a later one before the call is ahead of the state.
   */
  committedTxid(): Promise<number>;
  /** The sink's own note in the checkpoint, such as a file's length. */
  readonly mark: M | undefined;
}

export interface SinkContext<M> extends SinkCheckContext<M> {
  /** Stores a mark durably before going on, for instance before the first byte of a new file. */
  record(mark: M): Promise<void>;
  /** Sets a mark that is stored together with the fact that the current delivery is done. */
  recordOnDelivery(mark: M): void;
  /** Asks for a call of `flush` after so long, whether or not rows come. It replaces an earlier request. */
  flushIn(delayMs: number): void;
  /** Says that long work is getting on. The call then does not count as hung. */
  pulse(): void;
}

/** A mark with the field `unflushed` says that the sink holds rows back, which only it can show. */
export const isUnflushed = (mark: unknown): boolean =>
  Boolean((mark as { unflushed?: unknown } | null | undefined)?.unflushed);

/**
 * Takes committed rows, one txid at a time and in order, on the main thread. A delivery may come again, with
 * the same rows and ids. Throws are treated as a source's are, and the rows stay in the outbox.
 */
export interface Sink<T, M = unknown> {
  /** Names the format of the mark. A checkpoint saved under another kind is refused. */
  readonly kind?: string;
  /**
   * Throws what would make `open` fail. Another run may be writing meanwhile, even through this instance, so it
   * takes no lock, writes nothing and closes what it opens.
   */
  check?(context: SinkCheckContext<M>): Awaitable<void>;
  /** Called before anything is read, so that a bad target stops the run early; again after a throw and `close`. */
  open?(context: SinkContext<M>): Awaitable<void>;
  /** The rows must be durable in the target when it resolves. */
  write(rows: T[], delivery: Delivery, context: SinkContext<M>): Awaitable<unknown>;
  /**
   * Takes the place of `write` for a txid that is too large to hold at once. Each loop over `parts` gives all its rows
   * in order, or throws: then the txid must not be recorded. A redelivery may be cut into other parts.
   */
  writeParts?(parts: AsyncIterable<T[]>, delivery: Delivery, context: SinkContext<M>): Awaitable<unknown>;
  /**
   * Shows readers the rows that are durable but held back. It is called between deliveries: when `flushIn` asks for
   * it, or sooner if the run ends. A throw is treated as one of `write`.
   */
  flush?(context: SinkContext<M>): Awaitable<unknown>;
  /** The sink may be opened again afterwards. */
  close?(): Awaitable<void>;
}

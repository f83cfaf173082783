// How far a consumer has fetched. Inside an aborted transaction it gives nothing and its position stands still, so
// only its statistics tell.
import { nameOf, type Offset, type TopicPartition } from './client.ts';

interface Statistics {
  /** Microseconds since the consumer was made. */
  readonly age: number;
  readonly topics: Record<string, { readonly partitions: Record<string, { readonly next_offset: number }> }>;
}

interface Watched extends TopicPartition {
  readonly sinceMs: number;
  offset: number;
  rises: number;
}

/** The offset of a partition's last assignment lingers in the statistics, and can rise once more. */
const RISES_MIN = 2;

/** Is made before its consumer. */
export class Skipped {
  readonly #madeMs = performance.now();
  readonly #watched = new Map<string, Watched>();

  /** The partition has just been assigned. */
  watch({ topic, partition }: TopicPartition): void {
    const watched = { topic, partition, sinceMs: performance.now(), offset: Infinity, rises: 0 };
    this.#watched.set(nameOf(watched), watched);
  }

  forget(partition: TopicPartition): void {
    this.#watched.delete(nameOf(partition));
  }

  onStatistics(json: string): void {
    const { age, topics } = JSON.parse(json) as Statistics;
    for (const watched of this.#watched.values()) {
      const offset = topics[watched.topic]?.partitions?.[watched.partition]?.next_offset;
      if (offset === undefined || this.#madeMs + age / 1000 <= watched.sinceMs) continue;
      if (offset < watched.offset) watched.rises = 0;
      else if (offset > watched.offset) watched.rises++;
      watched.offset = offset;
    }
  }

  /** Every message before these is in the consumer's queue by now, or has left it. */
  offsets(): Offset[] {
    return [...this.#watched.values()]
      .filter(({ rises }) => rises >= RISES_MIN)
      .map(({ topic, partition, offset }) => ({ topic, partition, offset }));
  }
}

// The rows that a source keeps in the state: blocks in the order in which they were read, each one entry.
import { assert } from '../../base/errors.ts';
import type { Archive, ArchiveReader, Block } from '../../contracts/source.ts';
import type { EntryWrites, StoreReader } from '../../contracts/store.ts';
import { archiveOf } from '../../contracts/stored.ts';
import type { Budget } from '../budget.ts';
import { sortable } from '../chain/cursor.ts';
import type { Work } from '../stage-bolt.ts';

/** How many keys one query takes, and how much text the blocks of one page have unless the first has more. */
const KEYS_MAX = 1000;
const PAGE_LENGTH_MAX = 2 ** 21;
/** Blocks may outstay their time by a tenth of it, and by this at most, so that few batches look for any. */
const SLACK_MS_MAX = 60_000;

interface Label {
  readonly key: string;
  readonly timeMs: number;
  readonly rows: number;
  readonly length: number;
}

/** Stored. A key says enough of its block that neither paging nor expiry has to load one. */
const keyOf = (place: readonly number[], { timeMs, rows, length }: Omit<Label, 'key'>): string =>
  JSON.stringify([place.map(sortable).join(''), timeMs, rows, length]);

function labelOf(key: string): Label {
  const [, timeMs, rows, length] = JSON.parse(key) as [string, number, number, number];
  return { key, timeMs, rows, length };
}

async function labelsAfter(store: StoreReader, name: string, key: string, limit: number): Promise<Label[]> {
  const labels: Label[] = [];
  for await (const page of store.query(name, { from: `${key} `, limit, keysOnly: true })) {
    labels.push(...page.map((row) => labelOf(row.key)));
  }
  return labels;
}

function readerOf(store: StoreReader, source: string): ArchiveReader {
  const name = archiveOf(source);
  return {
    async after(key, rows) {
      let [limit, length] = [0, 0];
      for (const label of await labelsAfter(store, name, key, Math.min(rows, KEYS_MAX))) {
        length += label.length;
        if (limit > 0 && (rows <= 0 || length > PAGE_LENGTH_MAX)) break;
        rows -= label.rows;
        limit++;
      }
      const blocks: Block[] = [];
      for await (const page of limit > 0 ? store.query(name, { from: `${key} `, limit }) : []) {
        blocks.push(...page.map((row) => ({ key: row.key, text: String(row.value) })));
      }
      return blocks;
    },
  };
}

/** For a rebuild, which changes nothing. */
export function storedArchive(store: StoreReader, source: string): Archive {
  const refuseWrite = (): never => assert(false, 'a rebuild wrote to an archive') as never;
  return { ...readerOf(store, source), add: refuseWrite, expire: refuseWrite };
}

/** One source's archive for one attempt. What a batch adds and removes is part of its task's write set. */
export class ArchiveWriter {
  readonly #source: string;
  #keys: string[] = [];
  #values: (string | null)[] = [];
  /** The last key that was removed, and the time of the oldest block after it. */
  #expired = '';
  #oldestMs = -Infinity;

  constructor(source: string) {
    this.#source = source;
  }

  during({ env, batch }: Work, budget: Budget): Archive {
    return {
      ...readerOf(env.store, this.#source),
      add: (text, rows) => {
        // Two batches in flight may start from one txid, but a later attempt starts beyond all that is committed.
        const place = [batch.txid, batch.sequence, this.#keys.length];
        const key = keyOf(place, { timeMs: Math.floor(batch.sentMs), rows, length: text.length });
        this.#write(key, text);
        budget.bytes += 2 * text.length;
        return key;
      },
      expire: (ageMs) => this.#expire(env.store, batch.sentMs, ageMs),
    };
  }

  async #expire(store: StoreReader, nowMs: number, ageMs: number): Promise<void> {
    if (nowMs - this.#oldestMs < ageMs + Math.min(ageMs / 10, SLACK_MS_MAX)) return;
    const labels = await labelsAfter(store, archiveOf(this.#source), this.#expired, KEYS_MAX);
    for (const { key, timeMs } of labels) {
      this.#oldestMs = timeMs;
      if (nowMs - timeMs < ageMs) return;
      this.#write((this.#expired = key), null);
    }
    this.#oldestMs = labels.length < KEYS_MAX ? nowMs : -Infinity;
  }

  #write(key: string, text: string | null): void {
    this.#keys.push(key);
    this.#values.push(text);
  }

  takeWrites(): EntryWrites[] {
    const [keys, values] = [this.#keys, this.#values];
    [this.#keys, this.#values] = [[], []];
    return keys.length > 0 ? [{ name: archiveOf(this.#source), keys, values }] : [];
  }
}

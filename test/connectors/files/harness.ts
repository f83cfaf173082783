import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { encode } from '../../../src/base/codec.ts';
import { replayOf } from '../../../src/batch/rebuild/replay.ts';
import type { Sink } from '../../../src/contracts/sink.ts';
import type { Partition, Source, Unreadable } from '../../../src/contracts/source.ts';
import { tempDir } from '../../support/files.ts';

export function fileWith(content: string | Uint8Array, name = 'input.txt') {
  const path = join(tempDir(), name);
  writeFileSync(path, content);
  return path;
}

const stored = <V>(value: V): V => JSON.parse(JSON.stringify(value));

/** Plays the engine's part for a source. Positions outlive a run; `make` is called anew for each. */
export function reader<T>(make: () => Source<T>, positions = new Map<string, unknown>()) {
  /** By partition, all that every run has read of it. */
  const committed = new Map<string, { rows: T[]; origins: string[]; unreadable: Unreadable[] }>();
  /** With `restart`, every read is followed by a new instance and a new listing. After so many `reads` it stops. */
  async function run({
    follow = false,
    limit = 4096,
    restart = false,
    bootstrap = false,
    shelves = true,
    reads = Infinity,
  } = {}) {
    const seen = {
      rows: [] as T[],
      origins: [] as string[],
      unreadable: [] as Unreadable[],
      notices: [] as string[],
    };
    const notice = (text: string) => void (seen.notices.includes(text) || seen.notices.push(text));
    const context = { pipeline: 'test', name: 'input', follow, notice };
    let source = make();
    const put = (id: string, position: unknown) => void shelved.set(id, stored(position));
    const [shelved, changed] = [new Map<string, unknown>(), new Set<string>()];
    let listings = 0;
    function commit(id?: string, position?: unknown) {
      if (id !== undefined) shelved.set(id, position);
      for (const [id, position] of shelved) {
        positions.set(id, position);
        changed.add(id);
      }
      const any = shelved.size > 0;
      shelved.clear();
      return any;
    }
    for (let moved = true; moved;) {
      if (listings > 100 + 2 * (seen.rows.length + seen.unreadable.length))
        throw new Error(`The positions never stand still: ${JSON.stringify([...positions])}`);
      const shelf = shelves ? { positions, listings, moved: new Set(changed), put } : undefined;
      changed.clear();
      listings++;
      const partitions = (await source.partitions({
        ...context,
        positions,
        bootstrap,
        shelf,
      })) as Partition[];
      moved = commit();
      for (const { id, hint } of stored(partitions)) {
        do {
          if (reads-- <= 0) break;
          const before = positions.get(id);
          const {
            rows,
            position,
            origin,
            unreadable = [],
          } = await source.read(id, before, limit, { ...context, hint, shelve: put });
          if (rows.length > limit) throw new Error('More rows than the limit');
          if (position === before || position === undefined) break;
          const { prefix, numbers } = origin!;
          if (!committed.has(id)) committed.set(id, { rows: [], origins: [], unreadable: [] });
          for (const log of [seen, committed.get(id)!]) {
            rows.forEach((row, i) => {
              log.rows.push(row);
              log.origins.push(prefix + (typeof numbers === 'number' ? numbers + i : numbers[i]));
            });
            log.unreadable.push(...unreadable);
          }
          commit(id, restart ? stored(position) : position);
          moved = true;
        } while (!restart);
      }
      if (restart) {
        await source.close!();
        source = make();
      }
    }
    await source.close!();
    return seen;
  }
  const replay = (): Promise<Source<unknown>> => {
    const records = [...positions].map(([partition, position]) => ({
      source: 'input',
      partition,
      label: committed.has(partition) ? partition : '',
      position: encode(position),
      rows: committed.get(partition)?.rows.length ?? 0,
    }));
    const planned = { name: 'input', source: make(), bootstrap: false, nodes: [] };
    const store: any = { partitions: async () => records, head: async () => ({ progress: {} }) };
    return replayOf(planned, { pipeline: 'test', store, notice: (text) => void replayNotices.push(text) });
  };
  const replayNotices: string[] = [];
  return {
    run,
    positions,
    committed,
    replay,
    replayNotices,
    rows: async (options?: Parameters<typeof run>[0]) => (await run(options)).rows,
  };
}

export const readAll = <T>(source: Source<T>) => reader(() => source).run();

/** Plays the engine's part for a sink. */
export function writer<T>(make: () => Sink<T>, lineage = 'one') {
  const state = { mark: undefined as unknown, txid: 0, notices: [] as string[] };
  /** With `crash`, the deliveries are written but never recorded as done. */
  async function run(deliveries: T[][], { crash = false, between = () => {} } = {}) {
    const sink = make();
    let pending: unknown;
    const context = {
      pipeline: 'test',
      name: 'output',
      lineage,
      notice: (text: string) => void state.notices.push(text),
      get mark() {
        return state.mark;
      },
      record: async (mark: unknown) => void (state.mark = stored(mark)),
      recordOnDelivery: (mark: unknown) => void (pending = stored(mark)),
    };
    try {
      await sink.open!(context);
      let { txid } = state;
      for (const rows of deliveries) {
        await sink.write(rows, { lineage, txid: ++txid }, context);
        if (!crash) Object.assign(state, { txid, mark: pending ?? state.mark });
        between();
      }
    } finally {
      await sink.close!();
    }
  }
  return { run, state };
}

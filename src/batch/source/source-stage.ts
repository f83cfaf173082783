import { decode } from '../../base/codec.ts';
import type { EventTimeNode, PlannedSource } from '../../contracts/plan.ts';
import type { SourceRecord } from '../../contracts/program.ts';
import type { Letter, PartitionRecord } from '../../contracts/store.ts';
import { partitionId } from '../../contracts/stored.ts';
import { Budget, shareOf } from '../budget.ts';
import { Chain } from '../chain/chain.ts';
import { Changes } from '../chain/changes.ts';
import type { Push } from '../chain/context.ts';
import { newWatermark } from '../chain/watermark.ts';
import { NO_PARTITIONS, NO_TIME, type Assignment, type Batch, type Watermark } from '../protocol.ts';
import type { Stage, Work } from '../stage-bolt.ts';
import { readerOf, type Wiring } from '../wiring.ts';
import {
  positionOf,
  pushPiece,
  readPiece,
  recordOf,
  watermarkOf,
  type PartitionState,
  type Reading,
} from './partition.ts';

/** Reading stops here, so that a backlog still commits often. */
const READ_MS_MAX = 1000;
/** How many unreadable rows a batch goes past in search of a partition's first readable one. */
const SEARCH_ROWS_MAX = 1000;

/** Reads its partitions and runs the fused operators. A partition stays with one task for a whole attempt. */
export class SourceStage implements Stage {
  readonly #wiring: Wiring;
  readonly #sources: Map<string, PlannedSource>;
  readonly #partitions = new Map<string, PartitionState>();
  readonly #vacantSinceMs = new Map<string, number>();
  readonly #readable = new Set<string>();
  readonly #records = new Map<string, SourceRecord>();
  /** Where the round over the partitions goes on, so that a full batch starves none. */
  #turn = 0;

  constructor(wiring: Wiring, component: string) {
    this.#wiring = wiring;
    const own = wiring.plan.sources.filter(({ source }) => readerOf(source.pinned) === component);
    this.#sources = new Map(own.map((planned) => [planned.name, planned]));
  }

  async run(work: Work): Promise<void> {
    const { batch, env } = work;
    if (batch.sequence === 1) this.#restore(batch, await env.store.partitions());
    // Reading stops at the share, but only between two pieces.
    const changes = new Changes(work, new Budget(work, 3 * shareOf(work)));
    const chain = new Chain(this.#wiring, work, changes, -1);
    const pushes = new Map([...this.#sources].map(([name, { nodes }]) => [name, chain.compile(nodes)]));
    const readings = batch.partitions.map((assignment) => this.#readingOf(assignment, batch.nowMs));
    const firstUnreadable = new Map<string, Letter>();

    const { rows, more } = await this.#readAll(chain, readings, pushes, firstUnreadable);
    await this.#reread(chain, pushes);
    // Every task has the nodes, so the first does it.
    if (work.context.taskIndex === 0) for (const letter of chain.retriesAtNodes()) chain.reenter(letter);

    await chain.end(
      [...this.#sources.values()].map(({ name, nodes }) => ({
        nodes,
        watermark: NO_TIME,
        watermarkAt: (node) => this.#watermarkAt(node, name, batch, readings),
      })),
    );
    // With `idleAfter` an empty partition is recorded too, so that its idleness counts across runs.
    const changed = readings.filter(
      ({ moved, state }) => moved || (this.#wiring.hasIdleness && !state.known),
    );
    await changes.report(
      { partitions: changed.map(recordOf) },
      {
        rows,
        more,
        readable: [...this.#readable],
        firstUnreadable: [...firstUnreadable],
        progress: readings.flatMap(({ source, partition, progress }) =>
          progress ? [{ partition: partitionId({ source, partition }), ...progress }] : [],
        ),
      },
    );
    for (const { state } of changed) state.known = true;
  }

  #watermarkAt(
    node: EventTimeNode,
    source: string,
    { mode, nowMs }: Batch,
    readings: readonly Reading[],
  ): Watermark {
    if (mode.kind !== 'read' || !mode.sources.includes(source)) return NO_TIME;
    if (!mode.vacant.includes(source)) {
      this.#vacantSinceMs.delete(source);
      return watermarkOf(readings, source, node);
    }
    // A source whose files have not come yet holds time back as an empty partition does.
    const sinceMs = this.#vacantSinceMs.get(source) ?? nowMs;
    this.#vacantSinceMs.set(source, sinceMs);
    return nowMs - sinceMs >= (node.idleAfterMs ?? Infinity) ? NO_PARTITIONS : NO_TIME;
  }

  #restore({ progress }: Batch, records: readonly PartitionRecord[]): void {
    for (const record of progress.program!.sources) this.#records.set(record.name, record);
    for (const { source, partition, position, rows, activeMs, times } of records) {
      const watermarks: PartitionState['watermarks'] = [];
      this.#records.get(source)?.clocks.forEach(({ slot }, place) => {
        const time = times[place];
        if (slot !== null && time)
          watermarks[slot] = newWatermark(time.watermark ?? NO_TIME, time.raisedBy, time.latest);
      });
      this.#partitions.set(partitionId({ source, partition }), {
        position,
        rows,
        activeMs,
        watermarks,
        times,
        known: true,
      });
      if (rows > 0) this.#readable.add(source);
    }
  }

  #readingOf(assignment: Assignment, nowMs: number): Reading {
    const id = partitionId(assignment);
    let state = this.#partitions.get(id);
    if (!state) {
      this.#partitions.set(
        id,
        (state = { position: null, rows: 0, activeMs: nowMs, watermarks: [], times: [], known: false }),
      );
    }
    const { source } = assignment;
    const [planned, record] = [this.#sources.get(source)!, this.#records.get(source)!];
    return { ...assignment, planned, record, state, taken: 0, moved: false };
  }

  /** Takes a piece from each partition in turn, until all are at their end or the batch is full. */
  async #readAll(
    chain: Chain,
    readings: readonly Reading[],
    pushes: ReadonlyMap<string, Push>,
    firstUnreadable: Map<string, Letter>,
  ): Promise<{ rows: number; more: boolean }> {
    const { batch, env, yieldThread } = chain.work;
    const { batchSize, chunkRowsMax } = env.settings;
    const bytesMax = shareOf(chain.work);
    // The batch's size is checked between pieces, so one piece must fit, whatever its rows turn into.
    const rowBytes = Math.max(1, ...this.#wiring.plan.steps.map((_, step) => this.#wiring.extraBytes(step)));
    const share = Math.max(256, Math.ceil(batch.rowsMax / readings.length));
    const pieceRows = Math.min(chunkRowsMax, share, Math.ceil(bytesMax / rowBytes));
    const untilMs = env.clock.now() + READ_MS_MAX;
    const first = this.#turn % (readings.length || 1);
    let round = [...readings.slice(first), ...readings.slice(0, first)];
    let rows = 0;
    let taken = 0;
    let moved = false;
    let more = false;
    // A source that has given only unreadable rows is not judged on part of its partitions.
    const unproven = (): boolean => [...firstUnreadable.keys()].some((name) => !this.#readable.has(name));
    while (round.length > 0) {
      const unfinished: Reading[] = [];
      for (const reading of round) {
        const searching = unproven() && reading.taken < SEARCH_ROWS_MAX;
        const full = chain.changes.budget.bytes >= bytesMax;
        if (moved && (full || (!searching && (taken >= batch.rowsMax || env.clock.now() >= untilMs)))) {
          if (full) env.limitMet?.('batch bytes');
          this.#turn = readings.indexOf(reading);
          return { rows, more: true };
        }
        const fitting = Math.floor(bytesMax / 2 / Math.max(1, (reading.state.rowBytes ?? 0) - rowBytes));
        const limit = Math.max(
          1,
          Math.min(pieceRows, fitting, batch.rowsMax - taken, batchSize - reading.taken),
        );
        const { result, advanced } = await readPiece(chain, reading, limit);
        if (!advanced) continue;
        moved = true;
        for (const { origin, cause, text } of result.unreadable ?? []) {
          const { source, partition } = reading;
          const retry = reading.planned.source.reread ? ({ at: 'source', source, partition } as const) : null;
          const letter = chain.changes.setAside('unreadable', cause, {
            operator: source,
            origin,
            row: text,
            retry,
          });
          if (!firstUnreadable.has(source)) firstUnreadable.set(source, letter);
        }
        if (result.rows.length > 0) this.#readable.add(reading.source);
        await pushPiece(chain, reading, result, pushes.get(reading.source)!, taken);
        await yieldThread();
        const count = result.rows.length + (result.unreadable?.length ?? 0);
        rows += result.rows.length;
        taken += count;
        reading.taken += count;
        if (reading.taken < batchSize || (unproven() && reading.taken < SEARCH_ROWS_MAX))
          unfinished.push(reading);
        else more = true;
      }
      round = unfinished;
    }
    return { rows, more };
  }

  /** Feeds in the dead letters that their source could not read. */
  async #reread(chain: Chain, pushes: ReadonlyMap<string, Push>): Promise<void> {
    if (chain.work.context.taskIndex !== 0) return;
    for (const { letter, retry } of chain.retries()) {
      if (retry.at !== 'source') continue;
      const source = this.#sources.get(retry.source)?.source;
      if (!source?.reread) continue;
      const state = this.#partitions.get(partitionId(retry));
      let rows;
      try {
        rows = await source.reread(decode(letter.row) as string, state && positionOf(state));
      } catch {
        // Still unreadable, so its letter stays.
        continue;
      }
      chain.changes.budget.check();
      chain.takeLetter(letter, NO_TIME);
      for (const row of rows) pushes.get(retry.source)!(row);
    }
  }
}

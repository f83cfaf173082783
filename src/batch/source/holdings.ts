// The partitions of one source task, for one attempt.
import type { PlannedSource } from '../../contracts/plan.ts';
import type { SourceRecord } from '../../contracts/program.ts';
import type { PartitionRecord } from '../../contracts/store.ts';
import { partitionId } from '../../contracts/stored.ts';
import { newWatermark } from '../chain/watermark.ts';
import { NO_TIME, type Assignment, type Batch } from '../protocol.ts';
import { recordOf, type PartitionState, type Reading } from './partition.ts';

type Named = Pick<Assignment, 'source' | 'partition'>;

export class Holdings {
  readonly #sources: ReadonlyMap<string, PlannedSource>;
  readonly #records = new Map<string, SourceRecord>();
  readonly #states = new Map<string, PartitionState>();
  /** Those that are listed. One that is gone costs a batch nothing. */
  readonly #listed = new Map<string, Reading>();
  readonly #shelved = new Map<PartitionState, Named>();

  constructor(sources: ReadonlyMap<string, PlannedSource>) {
    this.#sources = sources;
  }

  restore({ progress }: Batch, records: readonly PartitionRecord[]): void {
    for (const record of progress.program!.sources) this.#records.set(record.name, record);
    for (const { source, partition, label, position, rows, activeMs, times } of records) {
      const watermarks: PartitionState['watermarks'] = [];
      this.#records.get(source)?.clocks.forEach(({ slot }, place) => {
        const time = times[place];
        if (slot !== null && time)
          watermarks[slot] = newWatermark(time.watermark ?? NO_TIME, time.raisedBy, time.latest);
      });
      const state = { label, position, rows, activeMs, watermarks, times, known: true };
      this.#states.set(partitionId({ source, partition }), state);
    }
  }

  /** Takes in what the listings have changed, and gives the partitions of the sources that this batch reads. */
  begin({ partitions, mode, nowMs, sentMs }: Batch): Reading[] {
    for (const one of partitions?.assigned ?? []) {
      if ('isDropped' in one) this.#listed.delete(partitionId(one));
      else this.#listed.set(partitionId(one), this.#readingOf(one, nowMs));
    }
    for (const one of partitions?.shelved ?? []) this.#shelve(one, one.position, nowMs);
    if (mode.kind !== 'read') return [];
    const readings = [...this.#listed.values()].filter(({ source }) => mode.sources.includes(source));
    for (const reading of readings) {
      reading.taken = 0;
      reading.moved = reading.isPartial = false;
      reading.progress = undefined;
      reading.emptyMs = reading.rests ? sentMs : undefined;
    }
    return readings;
  }

  stateOf(named: Named): PartitionState | undefined {
    return this.#states.get(partitionId(named));
  }

  /** What a commit must store: those partitions, and the positions that were shelved. */
  takeRecords(changed: readonly Reading[]): PartitionRecord[] {
    for (const { state, label } of changed) {
      Object.assign(state, { label, known: true });
      this.#shelved.delete(state);
    }
    const shelved = [...this.#shelved].map(([state, named]) => ({
      ...named,
      state,
      record: this.#records.get(named.source)!,
    }));
    this.#shelved.clear();
    return [...changed, ...shelved].map(recordOf);
  }

  #shelve({ source, partition }: Named, position: string, nowMs: number): void {
    const state = this.#stateAt({ source, partition }, nowMs);
    state.position = position;
    this.#shelved.set(state, { source, partition });
  }

  #stateAt(named: Named, nowMs: number): PartitionState {
    const id = partitionId(named);
    const state = this.#states.get(id) ?? {
      label: '',
      position: null,
      rows: 0,
      activeMs: nowMs,
      watermarks: [],
      times: [],
      known: false,
    };
    this.#states.set(id, state);
    return state;
  }

  #readingOf({ source, partition, label, hint, heldBytes = 0 }: Assignment, nowMs: number): Reading {
    return {
      source,
      partition,
      label,
      hint,
      heldBytes,
      planned: this.#sources.get(source)!,
      record: this.#records.get(source)!,
      state: this.#stateAt({ source, partition }, nowMs),
      shelve: (other, position) => this.#shelve({ source, partition: other }, position, nowMs),
      taken: 0,
      moved: false,
      isPartial: false,
      rests: false,
      emptyMs: undefined,
      progress: undefined,
    };
  }
}

// The partitions of one source task, for one attempt.
import type { PlannedSource } from '../../contracts/plan.ts';
import type { SourceRecord } from '../../contracts/program.ts';
import type { EntryWrites, PartitionRecord } from '../../contracts/store.ts';
import { partitionId } from '../../contracts/stored.ts';
import { newWatermark } from '../chain/watermark.ts';
import { NO_TIME, type Assignment, type Batch } from '../protocol.ts';
import type { Wiring } from '../wiring.ts';
import { ArchiveWriter } from './archive.ts';
import { recordOf, type PartitionState, type Reading } from './partition.ts';

type Named = Pick<Assignment, 'source' | 'partition'>;

export class Holdings {
  readonly #sources: ReadonlyMap<string, PlannedSource>;
  readonly #records = new Map<string, SourceRecord>();
  readonly #states = new Map<string, PartitionState>();
  readonly #wiring: Wiring;
  /** Those that are listed. One that rests or is gone costs a batch nothing. */
  readonly #awake = new Map<string, Reading>();
  readonly #resting = new Map<string, Reading>();
  /** The few of those that rest which decide the watermarks, and when one of them becomes idle. */
  #deciders: { readings: Reading[]; untilMs: number } | undefined;
  readonly #shelved = new Map<PartitionState, Named>();
  /** By source. */
  readonly #archives = new Map<string, ArchiveWriter>();

  constructor(wiring: Wiring, sources: ReadonlyMap<string, PlannedSource>) {
    this.#wiring = wiring;
    this.#sources = sources;
    for (const [name, { source }] of sources)
      if (source.retains) this.#archives.set(name, new ArchiveWriter(name));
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

  /** Takes in what the listings have changed, and gives the partitions that count in this batch. */
  begin({ partitions, mode, nowMs, sentMs }: Batch): Reading[] {
    for (const [id, reading] of this.#awake) {
      if (!reading.rests) continue;
      this.#awake.delete(id);
      this.#resting.set(id, reading);
      this.#deciders = undefined;
    }
    for (const one of partitions?.assigned ?? []) {
      const id = partitionId(one);
      if (this.#resting.delete(id)) this.#deciders = undefined;
      if ('isDropped' in one) this.#awake.delete(id);
      else this.#awake.set(id, this.#readingOf(one, nowMs));
    }
    for (const one of partitions?.shelved ?? []) this.#shelve(one, one.position, nowMs);
    if (mode.kind !== 'read') return [];
    if (!this.#deciders || sentMs >= this.#deciders.untilMs) this.#deciders = this.#findDeciders(sentMs);
    const readings = [...this.#awake.values(), ...this.#deciders.readings].filter(({ source }) =>
      mode.sources.includes(source),
    );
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

  /** What a commit must store of the rows that sources retain. */
  takeArchived(): EntryWrites[] {
    return [...this.#archives.values()].flatMap((archive) => archive.takeWrites());
  }

  /** For each `eventTime`: the slowest that is not idle, and the one furthest on, which counts once all are. */
  #findDeciders(nowMs: number): { readings: Reading[]; untilMs: number } {
    const readings = new Set<Reading>();
    let untilMs = Infinity;
    for (const { node, root } of this.#wiring.outline.places) {
      if (node.kind !== 'eventTime') continue;
      const timeOf = ({ state }: Reading): number => state.watermarks[node.slot]?.watermark ?? NO_TIME;
      const idleAtMs = ({ state }: Reading): number => state.activeMs + (node.idleAfterMs ?? Infinity);
      let slowest: Reading | undefined, furthest: Reading | undefined;
      for (const reading of this.#resting.values()) {
        if (reading.source !== root) continue;
        if (!furthest || timeOf(reading) > timeOf(furthest)) furthest = reading;
        if (idleAtMs(reading) > nowMs && (!slowest || timeOf(reading) < timeOf(slowest))) slowest = reading;
      }
      for (const reading of [slowest, furthest]) if (reading) readings.add(reading);
      if (slowest) untilMs = Math.min(untilMs, idleAtMs(slowest));
    }
    return { readings: [...readings], untilMs };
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
      archive: this.#archives.get(source),
      taken: 0,
      moved: false,
      isPartial: false,
      rests: false,
      emptyMs: undefined,
      progress: undefined,
    };
  }
}

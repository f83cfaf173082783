// A timed state's watermark follows its slowest partition, so what is read beyond that only waits in the state.
import { shareOf } from '../budget.ts';
import { NO_TIME, type Front, type Fronts } from '../protocol.ts';
import type { Work } from '../stage-bolt.ts';
import { readerOf, type Wiring } from '../wiring.ts';
import type { Reading } from './partition.ts';
import { Trail } from './trail.ts';

/** A partition in another task is expected to go so much further in this batch than it did in the last. */
const GROWTH = 1.25;
/** A task's partitions may together be ahead by one or two of so many parts of its share of a batch. */
const STRIDES_PER_SHARE = 8;

const compare = (a: Front, b: Front): number =>
  a.time === b.time ? Number(b.isStuck) - Number(a.isStuck) : a.time - b.time;

/** Says which of a source task's partitions are too far ahead in event time to be read now. */
export class InStep {
  readonly #wiring: Wiring;
  readonly #component: string;
  readonly #trails = new Map<Reading['state'], Trail>();
  /** The watermarks of the states as the last batch that read was told them, and the one before. */
  #committed: { txid: number; now: Map<string, number>; before?: Map<string, number> } | undefined;
  /** How many tasks' fronts this batch has still to take from its inbox. */
  #awaited = 0;
  #readings: readonly Reading[] = [];
  /** Of the other tasks, and of the sources that nobody reads. */
  #heard: readonly Front[] = [];
  #unread: readonly Front[] = [];
  #stride = 0;

  constructor(wiring: Wiring, component: string) {
    this.#wiring = wiring;
    this.#component = component;
  }

  begin(work: Work, readings: readonly Reading[]): void {
    const { mode } = work.batch;
    const { timedSources } = this.#wiring;
    if (this.#component === readerOf(true) && mode.kind === 'read') this.#heard = this.#committedFronts(work);
    this.#unread = [...timedSources].flatMap(([source, { nodes }]) => {
      const isRead = mode.kind === 'read' && mode.sources.includes(source);
      const mayIdle = nodes.every(({ idleAfterMs }) => idleAfterMs !== undefined);
      return isRead && (mayIdle || !mode.vacant.includes(source))
        ? []
        : { source, time: NO_TIME, isStuck: true };
    });
    this.#readings = readings.filter(({ source }) => timedSources.has(source));
    this.#stride = shareOf(work) / STRIDES_PER_SHARE / this.#readings.length;
    for (const { source, state, rests, emptyMs } of this.#readings) {
      if (!this.#trails.has(state))
        this.#trails.set(state, new Trail(timedSources.get(source)!.nodes, state.watermarks));
      if (rests) this.#trails.get(state)!.emptyMs = emptyMs;
    }
  }

  /** Notes a read, which gave so many rows and bytes. */
  onRead({ state, emptyMs }: Reading, piece?: { rows: number; bytes: number }): void {
    const trail = this.#trails.get(state);
    if (piece) trail?.moved(piece.rows, piece.bytes, this.#stride);
    else if (trail) trail.emptyMs = emptyMs;
  }

  /** The partitions that are ahead now. The slowest of all is never among them. */
  async ahead(work: Work): Promise<Set<Reading>> {
    // With overlap another task may still be in the batch before. It is waited for only if its old word holds one up.
    if (this.#awaited > 0 && (work.inbox.length >= this.#awaited || this.#ahead().size > 0))
      await this.#hear(work);
    return this.#ahead();
  }

  async #hear({ inbox, until }: Work): Promise<void> {
    await until(() => inbox.length >= this.#awaited);
    this.#heard = (inbox as Fronts[]).flatMap(({ fronts }) => fronts);
    this.#awaited = 0;
  }

  #ahead(): Set<Reading> {
    const ahead = new Set<Reading>();
    const fronts: (Front & { reading?: Reading })[] = [
      ...this.#heard,
      ...this.#unread,
      ...this.#ownFronts(({ time }) => time),
    ].sort(compare);
    for (const reading of this.#readings) {
      const { behind, emptyMs } = this.#trails.get(reading.state)!;
      // Rows that cannot be read again wait in memory, and someone waits for them.
      if (behind === NO_TIME || emptyMs !== undefined || reading.planned.source.replayable === false)
        continue;
      const { partners } = this.#wiring.timedSources.get(reading.source)!;
      const slowest = fronts.find((front) => partners.has(front.source) && front.reading !== reading);
      // Beyond a partition that is stuck, rows wait in whatever order they are read.
      if (slowest && !slowest.isStuck && behind > slowest.time) ahead.add(reading);
    }
    return ahead;
  }

  /** Tells the other tasks where this one's slowest partitions will be after the next batch, if that is `growth` times this. */
  async end(work: Work, growth: number): Promise<void> {
    const { batch, context, send } = work;
    const { frontReaders } = this.#wiring;
    if (this.#awaited > 0) await this.#hear(work);
    for (const { state } of this.#readings) this.#trails.get(state)!.endBatch();
    if (batch.mode.kind !== 'read' || !frontReaders.includes(this.#component)) return;
    if (this.#component !== readerOf(true))
      this.#awaited = frontReaders.flatMap((id) => context.tasksOf(id)).length - 1;
    const slowest = new Map<string, Front>();
    const own = this.#ownFronts(({ time, pace, isStuck }) =>
      isStuck ? time : time + Math.max(GROWTH, growth) * pace,
    );
    for (const { source, time, isStuck } of own.sort(compare).reverse())
      slowest.set(source, { source, time, isStuck });
    const fronts = [...slowest.values()];
    for (const task of context.tasksOf(readerOf(false))) {
      if (task !== context.taskId)
        send(task, { kind: 'fronts', attempt: batch.attempt, sequence: batch.sequence + 1, fronts });
    }
  }

  /** Idle partitions hold no watermark back, and are left out. */
  #ownFronts(timeOf: (trail: Trail) => number): (Front & { reading: Reading })[] {
    return this.#readings.flatMap((reading) => {
      const { source, state } = reading;
      const trail = this.#trails.get(state)!;
      const quietMs = (trail.emptyMs ?? -Infinity) - state.activeMs;
      const isIdle = this.#wiring.timedSources
        .get(source)!
        .nodes.every((node) => quietMs >= (node.idleAfterMs ?? Infinity));
      return isIdle ? [] : { source, time: timeOf(trail), isStuck: trail.isStuck, reading };
    });
  }

  /** On Storm the pinned task runs beside the coordinator and hears nobody else, so it goes by what is committed. */
  #committedFronts({ batch }: Work): Front[] {
    const { txid, progress, sequence, confirmed } = batch;
    if (txid !== this.#committed?.txid)
      this.#committed = { txid, now: new Map(progress.watermarks), before: this.#committed?.now };
    const { now, before } = this.#committed;
    return [...this.#wiring.timedSources].flatMap(([source, { states, isPinned }]) => {
      if (isPinned) return [];
      const [time, earlier] = [now, before].map((all) =>
        Math.max(...states.map((name) => all?.get(name) ?? NO_TIME)),
      ) as [number, number];
      // A watermark that one of its own partitions gave says nothing of the others.
      if ([...this.#trails.values()].some((trail) => trail.wasAt(time))) return [];
      const pace = earlier === NO_TIME ? 0 : time - earlier;
      return { source, time: time + GROWTH * pace * (sequence - confirmed), isStuck: time === earlier };
    });
  }
}

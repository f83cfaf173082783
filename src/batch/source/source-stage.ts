import { decode } from '../../base/codec.ts';
import type { EventTimeNode, PlannedSource } from '../../contracts/plan.ts';
import type { PartitionRecord } from '../../contracts/store.ts';
import { partitionId } from '../../contracts/stored.ts';
import { Budget, shareOf } from '../budget.ts';
import { Chain } from '../chain/chain.ts';
import { Changes } from '../chain/changes.ts';
import type { Push } from '../chain/context.ts';
import { advancedIn } from '../chain/watermark.ts';
import { answeredOrigins, answering } from '../commit/answers.ts';
import { NO_TIME, type Batch, type Watermark } from '../protocol.ts';
import type { Stage, Work } from '../stage-bolt.ts';
import { readerOf, type Wiring } from '../wiring.ts';
import { Holdings } from './holdings.ts';
import { InStep } from './in-step.ts';
import { positionOf, watermarkOf, type Reading } from './partition.ts';
import { Rounds } from './rounds.ts';

/** Reads its partitions and runs the fused operators. A partition stays with one task for a whole attempt. */
export class SourceStage implements Stage {
  readonly #wiring: Wiring;
  readonly #sources: Map<string, PlannedSource>;
  readonly #holdings: Holdings;
  readonly #vacantSinceMs = new Map<string, number>();
  readonly #rounds: Rounds;

  constructor(wiring: Wiring, component: string) {
    this.#wiring = wiring;
    this.#rounds = new Rounds(new InStep(wiring, component));
    const own = wiring.plan.sources.filter(({ source }) => readerOf(source.pinned) === component);
    this.#sources = new Map(own.map((planned) => [planned.name, planned]));
    this.#holdings = new Holdings(wiring, this.#sources);
  }

  async run(work: Work): Promise<void> {
    const { batch, env } = work;
    if (batch.sequence === 1) this.#restore(batch, await env.store.partitions());
    // Reading stops at the share, but only between two pieces.
    const { plan } = this.#wiring;
    const changes = new Changes(work, new Budget(work, 3 * shareOf(work)), answeredOrigins(plan, batch));
    const chain = new Chain(this.#wiring, work, changes, -1);
    const pushes = new Map([...this.#sources].map(([name, { nodes }]) => [name, chain.compile(nodes)]));
    const readings = this.#holdings.begin(batch);

    const { rows, more, firstUnreadable } = await this.#rounds.read(chain, readings, pushes);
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
    const partitions = this.#holdings.takeRecords(changed);
    const answered = answering(plan).map(({ name }) => name);
    await changes.report(
      { partitions, entries: this.#holdings.takeArchived() },
      {
        moved: partitions.filter(({ source, position }) => position !== null && answered.includes(source)),
        rows,
        more,
        readable: [...this.#rounds.readable],
        firstUnreadable: [...firstUnreadable],
        progress: readings
          .filter(({ progress }) => progress)
          .map((reading) => ({ partition: partitionId(reading), ...reading.progress! })),
      },
    );
  }

  #watermarkAt(
    node: EventTimeNode,
    source: string,
    { mode, nowMs }: Batch,
    readings: readonly Reading[],
  ): Watermark {
    if (mode.kind !== 'read' || !mode.sources.includes(source)) return NO_TIME;
    const advanced = advancedIn(mode, node);
    if (!mode.vacant.includes(source)) {
      this.#vacantSinceMs.delete(source);
      return watermarkOf(readings, source, node, advanced);
    }
    // A source whose files have not come yet holds time back as an empty partition does.
    const sinceMs = this.#vacantSinceMs.get(source) ?? nowMs;
    this.#vacantSinceMs.set(source, sinceMs);
    return nowMs - sinceMs >= (node.idleAfterMs ?? Infinity) ? { idleAt: advanced.to } : advanced.to;
  }

  #restore(batch: Batch, records: readonly PartitionRecord[]): void {
    this.#holdings.restore(batch, records);
    for (const { source, rows } of records) if (rows > 0) this.#rounds.readable.add(source);
  }

  /** Feeds in the dead letters that their source could not read. */
  async #reread(chain: Chain, pushes: ReadonlyMap<string, Push>): Promise<void> {
    if (chain.work.context.taskIndex !== 0) return;
    for (const { letter, retry } of chain.retries()) {
      if (retry.at !== 'source') continue;
      const source = this.#sources.get(retry.source)?.source;
      if (!source?.reread) continue;
      const state = this.#holdings.stateOf(retry);
      let rows;
      try {
        rows = await source.reread(decode(letter.row) as string, state && positionOf(state));
      } catch {
        // Still unreadable, so its letter stays.
        continue;
      }
      chain.changes.budget.check();
      chain.takeLetter(letter, NO_TIME, retry);
      for (const row of rows) pushes.get(retry.source)!(row);
    }
  }
}

// Copies committed positions to a consumer group, for lag tools. They are never read back, and a failure here
// holds nothing up.
import { isLeisterError, isUnreachable, messageOf } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import { Wakeup } from '../wakeup.ts';
import { nameOf, type Offset } from './client.ts';
import { Cluster } from './cluster.ts';
import { Group, RECOMMIT_MS } from './group.ts';
import type { Settings } from './options.ts';

const INTERVAL_MS = 1000;

export class Mirror {
  readonly #offsets = new Map<string, { readonly offset: Offset; readonly topicId: string }>();
  readonly #wakeup = new Wakeup();
  readonly #running: Promise<void>;
  #sentMs = -Infinity;
  #closed = false;

  constructor(settings: Settings, group: string, notice: Notice) {
    this.#running = this.#run(settings, group, notice);
  }

  set(offset: Offset, topicId: string): void {
    this.#offsets.set(nameOf(offset), { offset, topicId });
    this.#sentMs = -Infinity;
  }

  /** Sends what is left, if Kafka takes it at the first try. */
  close(): Promise<void> {
    this.#closed = true;
    this.#wakeup.notify();
    return this.#running;
  }

  async #run(settings: Settings, name: string, notice: Notice): Promise<void> {
    let cluster = new Cluster(settings);
    let group = new Group(cluster, name);
    for (let last = false; !last;) {
      if (!this.#closed) await this.#wakeup.wait(INTERVAL_MS);
      last = this.#closed;
      if (performance.now() - this.#sentMs < RECOMMIT_MS) continue;
      this.#sentMs = performance.now();
      try {
        const topics = await cluster.find([
          ...new Set(Array.from(this.#offsets.values(), ({ offset }) => offset.topic)),
        ]);
        const current = [...this.#offsets.values()].filter(({ topicId }) =>
          topics.some(({ id }) => id === topicId),
        );
        if (current.length > 0) await group.commit(current.map(({ offset }) => offset));
      } catch (error) {
        if (isUnreachable(error)) this.#sentMs = -Infinity;
        else if (!isLeisterError(error) || ['KAFKA_REFUSED', 'INTERNAL'].includes(error.code))
          notice(`Lag tools will not see this run's offsets. ${messageOf(error)}`);
        last = this.#closed;
        await cluster.close();
        group = new Group((cluster = new Cluster(settings)), name);
      }
    }
    await cluster.close();
  }
}

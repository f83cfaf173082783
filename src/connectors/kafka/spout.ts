import { backoffMs } from '../../base/clock.ts';
import { parseDuration, type Duration } from '../../base/duration.ts';
import { isUnreachable, messageOf, preview, refuse } from '../../base/errors.ts';
import { Queue } from '../../base/queue.ts';
import { total } from '../../base/total.ts';
import { ReplayingSpout, type ReplayOptions } from '../../core/replaying-spout.ts';
import { DEFAULT_STREAM } from '../../core/topology.ts';
import type { Outputs, Spout, SpoutCollector, TaskContext } from '../../core/topology.ts';
import { Wakeup } from '../wakeup.ts';
import { nameOf, type Message } from './client.ts';
import { Cluster } from './cluster.ts';
import { Feed, recreated } from './feed.ts';
import { Group, RECOMMIT_MS } from './group.ts';
import { OffsetWindow } from './offset-window.ts';
import { checkText, settingsOf, topicsOf, type Settings } from './options.ts';
import type { PartitionBuffer } from './partition-buffer.ts';
import { checkReadOptions, GIVE_UP, onLoss, rawRecord, READ_OPTIONS, toRecord } from './records.ts';
import type { KafkaRecord, ReadOptions } from './records.ts';

export interface KafkaSpoutOptions extends ReadOptions, Omit<ReplayOptions, 'retries' | 'breaker'> {
  /** The consumer group that keeps the offsets. */
  readonly group: string;
  /** Replays after the first attempt. Default: without end. A limit needs `onDeadLetter`. */
  readonly retries?: number;
  /** Reading of a partition pauses when this many of its records are not committed. Default 10,000. */
  readonly maxUncommitted?: number;
  /** Default 1s. */
  readonly commitEvery?: Duration;
}

const WHAT = 'KafkaSpout';
const OWN_OPTIONS = [
  'group',
  'retries',
  'backoff',
  'maxBackoff',
  'onDeadLetter',
  'maxUncommitted',
  'commitEvery',
];
const SURVEY_MS = 1000;
const READY_MAX = 1000;
const ADVICE = "Start again to go on from the group's offsets, after setting them if it has any.";

/** Emits a tuple for each record, at least once. A component's tasks share the partitions. */
export class KafkaSpout extends ReplayingSpout {
  constructor(options: KafkaSpoutOptions) {
    const reader = new RecordSpout(options);
    const { retries = Infinity, backoff, maxBackoff, onDeadLetter } = options;
    super(reader, { retries, backoff, maxBackoff, onDeadLetter, breaker: false });
    if (retries !== Infinity && !onDeadLetter)
      refuse(
        'USAGE',
        `${WHAT} with "retries" needs "onDeadLetter", to take the records that it gives up on.`,
      );
  }
}

interface Owned {
  /** Of the feed that first found it. Only its names and topic id are used. */
  readonly place: Pick<PartitionBuffer, 'topic' | 'partition' | 'topicId'>;
  readonly window: OffsetWindow;
}

/** Emits each record once, and commits what is acked. */
class RecordSpout implements Spout {
  readonly outputs: Outputs = {
    default: ['topic', 'partition', 'offset', 'timestamp', 'key', 'value', 'headers'],
  };
  readonly pinned = true;
  readonly #options: KafkaSpoutOptions;
  readonly #settings: Settings;
  readonly #topics: readonly string[];
  readonly #uncommittedMax: number;
  readonly #commitMs: number;
  readonly #owned = new Map<string, Owned>();
  readonly #ready = new Queue<KafkaRecord<unknown, unknown>>();
  #context!: TaskContext;
  #collector!: SpoutCollector;
  /** What the loop sleeps on. */
  #wakeup = new Wakeup();
  #running: Promise<void> | undefined;
  #fatal: { error: unknown } | undefined;
  #failures = 0;
  #begun = false;
  #closed = false;

  constructor(options: KafkaSpoutOptions) {
    this.#settings = settingsOf(WHAT, options, [...READ_OPTIONS, ...OWN_OPTIONS]);
    checkReadOptions(WHAT, options);
    const { group, maxUncommitted = 10_000, commitEvery = '1s' } = options;
    checkText(WHAT, 'group', group);
    if (!Number.isInteger(maxUncommitted) || maxUncommitted < 1)
      refuse(
        'USAGE',
        `The "maxUncommitted" of ${WHAT} must be a whole number from 1, not ${preview(maxUncommitted)}.`,
      );
    this.#options = options;
    this.#topics = topicsOf(WHAT, options.topic);
    this.#uncommittedMax = maxUncommitted;
    this.#commitMs = parseDuration(commitEvery, `The "commitEvery" of ${WHAT}`, 1);
  }

  open(context: TaskContext, collector: SpoutCollector): void {
    this.#context = context;
    this.#collector = collector;
    context.registerMetric('kafka.uncommitted', () =>
      total(this.#owned.values(), ({ window }) => window.size),
    );
    this.#running = this.#run();
  }

  nextTuple(): void {
    if (this.#fatal) throw this.#fatal.error;
    const record = this.#ready.shift();
    if (!record) return;
    this.#collector.emit(record, { messageId: `${nameOf(record)}@${record.offset}` });
    if (this.#ready.length === READY_MAX / 2) this.#wakeup.notify();
  }

  ack(messageId: string): void {
    const [name, offset] = messageId.split('@');
    const { window } = this.#owned.get(name!)!;
    window.ack(Number(offset));
    if (window.size >= this.#uncommittedMax) this.#wakeup.notify();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#wakeup.notify();
    await this.#running;
  }

  async #run(): Promise<void> {
    while (!this.#closed && !this.#fatal) {
      const cluster = new Cluster(this.#settings);
      const feed = new Feed(cluster, {
        topics: this.#topics,
        group: this.#options.group,
        advice: ADVICE,
        giveUp: GIVE_UP,
      });
      this.#wakeup = feed.changed;
      try {
        await this.#serve(feed, new Group(cluster, this.#options.group));
      } catch (error) {
        if (isUnreachable(error)) this.#collector.reportError(`Retrying: ${messageOf(error)}`);
        else this.#fatal = { error };
      }
      feed.stop();
      await cluster.close();
      this.#wakeup = new Wakeup();
      if (!this.#closed && !this.#fatal) await this.#wakeup.wait(backoffMs(++this.#failures, 100, 5000));
    }
  }

  async #serve(feed: Feed, group: Group): Promise<void> {
    let committedMs = -Infinity;
    let allMs = performance.now();
    while (!this.#closed) {
      if (performance.now() - feed.surveyedMs >= SURVEY_MS) await this.#adopt(feed, group);
      const nowMs = performance.now();
      const all = nowMs - allMs >= RECOMMIT_MS;
      if (all || nowMs - committedMs >= this.#commitMs || this.#waitsForCommit) {
        await this.#commit(group, all);
        committedMs = nowMs;
        if (all) allMs = nowMs;
      }
      const moved = await this.#read(feed);
      this.#failures = 0;
      if (!moved && !this.#closed && !this.#waitsForCommit)
        await this.#wakeup.wait(Math.min(this.#commitMs, SURVEY_MS));
    }
    await this.#commit(group, false);
  }

  get #waitsForCommit(): boolean {
    return [...this.#owned.values()].some(
      ({ window }) => window.size >= this.#uncommittedMax && window.safe !== window.committed,
    );
  }

  /** Takes on this task's share of the partitions. The share of one never changes when others are added. */
  async #adopt(feed: Feed, group: Group): Promise<void> {
    await feed.survey();
    for (const [name, { place, window }] of this.#owned) {
      const buffer = feed.buffers.get(name);
      if (buffer?.topicId !== place.topicId) throw recreated(place.topic, ADVICE);
      if (buffer.cursor === undefined) feed.seek(buffer, window.next);
    }
    const { taskIndex, componentId } = this.#context;
    const tasks = this.#context.tasksOf(componentId).length;
    const fresh = [...feed.buffers.values()].filter(
      ({ name, topic, partition }) =>
        !this.#owned.has(name) && (this.#topics.indexOf(topic) + partition) % tasks === taskIndex,
    );
    const saved = fresh.length > 0 ? await group.committed(fresh) : undefined;
    for (const buffer of fresh) {
      const { name, topic, partition, topicId } = buffer;
      const committed = saved!.get(name);
      const next =
        committed ?? (this.#options.start === 'latest' && !this.#begun ? buffer.stable : buffer.first);
      this.#owned.set(name, {
        place: { topic, partition, topicId },
        window: new OffsetWindow(next, committed),
      });
      feed.seek(buffer, next);
    }
    this.#begun = true;
  }

  async #commit(group: Group, all: boolean): Promise<void> {
    const due = [...this.#owned.values()].filter(({ window }) => all || window.safe !== window.committed);
    if (due.length === 0) return;
    const offsets = due.map(({ place: { topic, partition }, window }) => ({
      topic,
      partition,
      offset: window.safe,
    }));
    await group.commit(offsets);
    for (const [i, { window }] of due.entries()) window.commit(offsets[i]!.offset);
  }

  /** Takes a piece of each partition that has room. Says whether any moved. */
  async #read(feed: Feed): Promise<boolean> {
    if (this.#ready.length > READY_MAX / 2) return false;
    let moved = false;
    for (const [name, { window }] of this.#owned) {
      const room = Math.min(this.#uncommittedMax - window.size, Math.ceil(READY_MAX / this.#owned.size));
      if (room <= 0 || this.#closed) continue;
      const { messages, next, lost } = await feed.take(feed.buffers.get(name)!, window.next, room);
      if (lost) this.#collector.reportError(onLoss(this.#options, name, window.next, next));
      const records = [];
      for (const message of messages) records.push(await this.#recordOf(message));
      const readable = records.filter((record) => record !== undefined);
      moved ||= next !== window.next;
      window.read(
        readable.map(({ offset }) => offset),
        next,
      );
      for (const record of readable) this.#ready.push(record);
    }
    return moved;
  }

  async #recordOf(message: Message): Promise<KafkaRecord<unknown, unknown> | undefined> {
    try {
      return await toRecord(message, this.#options, () => {});
    } catch (error) {
      const messageId = `${nameOf(message)}@${message.offset}`;
      const problem = `Cannot read ${messageId}. ${messageOf(error)}`;
      if (!this.#options.onDeadLetter)
        refuse('UNREADABLE', `${problem}\nTo set such records aside, give ${WHAT} "onDeadLetter".`);
      this.#collector.reportError(problem);
      await this.#options.onDeadLetter({
        messageId,
        stream: DEFAULT_STREAM,
        values: rawRecord(message),
        attempts: 0,
      });
      return undefined;
    }
  }
}

// Where writeKafka records its txids: a compacted topic, written in the same transaction as the rows. A
// consumer group's offsets could be too, but they expire, and the rows' own topic has a retention.
import { setTimeout as sleep } from 'node:timers/promises';
import { refuse, UnreachableError } from '../../base/errors.ts';
import { nameOf } from './client.ts';
import type { Cluster } from './cluster.ts';
import { Feed } from './feed.ts';

/** Only closed segments are compacted, and a writer that starts reads all that is left. */
const CONFIG = {
  'cleanup.policy': 'compact',
  'segment.bytes': String(4 << 20),
  'min.cleanable.dirty.ratio': '0.1',
};

/** Always the first, so that adding partitions moves no record. */
export const LEDGER_PARTITION = 0;

export interface Recorded {
  readonly txid: number | undefined;
  readonly topicId: string;
  /** The part of the log that was read. */
  readonly first: number;
  readonly end: number;
}

/** A storage format, as is the key. */
export const entryOf = (txid: number): Buffer => Buffer.from(JSON.stringify({ version: 1, txid }));

export async function ensureLedger(cluster: Cluster, topic: string): Promise<void> {
  for (let tries = 0; (await cluster.find([topic])).length === 0; tries++) {
    if (tries === 0) await cluster.create(topic, CONFIG);
    else if (tries < 50) await sleep(100);
    else throw new UnreachableError(`The new topic "${topic}" has not reached every broker yet.`);
  }
}

/** The last txid under a key. The caller has fenced every other writer of that key, so it stays the last. */
export async function readLedger(
  cluster: Cluster,
  topic: string,
  group: string,
  key: Buffer,
): Promise<Recorded> {
  const giveUp = `Or delete the topic "${topic}": each sink then says if a batch of its own is in doubt.`;
  const feed = new Feed(cluster, { topics: [topic], group, advice: 'Run again.', giveUp });
  try {
    await feed.survey();
    const buffer = feed.buffers.get(nameOf({ topic, partition: LEDGER_PARTITION }))!;
    // To the end of the log, not of what is stable: an open transaction of another sink hides what follows it.
    const end = (await cluster.offsets([buffer], 'end')).get(buffer.name)!;
    let last: Buffer | null = null;
    for (let offset = buffer.first; offset < end;) {
      const { messages, next } = await feed.take(buffer, offset, Infinity, end);
      for (const message of messages) if (message.key?.equals(key)) last = message.value;
      offset = next;
    }
    return {
      txid: last ? txidOf(last, topic) : undefined,
      topicId: buffer.topicId,
      first: buffer.first,
      end,
    };
  } finally {
    feed.stop();
  }
}

function txidOf(entry: Buffer, topic: string): number {
  try {
    const { version, txid } = JSON.parse(entry.toString()) as { version: unknown; txid: number };
    if (version === 1 && Number.isSafeInteger(txid)) return txid;
  } catch {
    // Refused below.
  }
  refuse(
    'KAFKA_REFUSED',
    `This sink's record in the topic "${topic}" was not written by this version of Leister. Upgrade Leister.`,
  );
}

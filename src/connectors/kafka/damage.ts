// Finds the records that a consumer could not read. Its error names neither partition nor offset.
import { setTimeout as sleep } from 'node:timers/promises';
import { LeisterError } from '../../base/errors.ts';
import { nameOf, type Consumer, type Message } from './client.ts';
import type { Cluster } from './cluster.ts';
import { clientCode, CODE, damageOf } from './errors.ts';
import { FETCH } from './fetcher.ts';
import type { PartitionBuffer } from './partition-buffer.ts';

const WAIT_MS = 10_000;

/** Reads on in each partition by itself, and marks those whose next batch cannot be read. Says if there were any. */
export async function markDamage(
  cluster: Cluster,
  buffers: readonly PartitionBuffer[],
  { group, giveUp }: { readonly group: string; readonly giveUp: string },
): Promise<boolean> {
  if (buffers.length === 0) return false;
  const consumer = await cluster.consumer(group, buffers[0]!.topic, FETCH, { 'enable.partition.eof': true });
  const ended = new Set<string>();
  consumer.on('partition.eof', (end) => ended.add(nameOf(end)));
  let found = false;
  for (const buffer of buffers) {
    const { name, topic, partition, fetched } = buffer;
    await cluster.run(() => consumer.incrementalAssign([{ topic, partition, offset: fetched }]));
    const error = await nextError(cluster, consumer, () => ended.has(name));
    const [{ offset = fetched } = {}] = await cluster.run(() => consumer.position([{ topic, partition }]));
    await cluster.run(() => consumer.incrementalUnassign([{ topic, partition }]));
    const why = damageOf(error);
    if (why === undefined || buffer.fetched !== fetched) continue;
    found = true;
    buffer.damage = new LeisterError(
      // The broker says no more of a damaged file than of a fault that passes.
      clientCode(error) === CODE.brokerFault ? 'UNREACHABLE' : 'KAFKA_DAMAGED',
      `Cannot read ${name} at offset ${offset}: the next batch of records ${why}. Nothing from there on was read. ` +
        `Make a replica with a sound copy the leader, or restore the broker's files, and run again. ${giveUp}`,
    );
  }
  await cluster.release(consumer);
  return found;
}

async function nextError(cluster: Cluster, consumer: Consumer, hasEnded: () => boolean): Promise<unknown> {
  const untilMs = performance.now() + WAIT_MS;
  try {
    while (!hasEnded() && performance.now() < untilMs) {
      if ((await cluster.call<Message[]>((done) => consumer.consume(1, done))).length > 0) break;
      await sleep(5);
    }
    return undefined;
  } catch (error) {
    // Retention may have passed this partition meanwhile.
    if (damageOf(error) === undefined && clientCode(error) !== CODE.offsetReset) throw error;
    return error;
  }
}

import { describe, expect, onTestFinished, test } from 'vitest';
import { readKafka, writeKafka } from '../../../dist/kafka.js';
import { consumeJson, deleteBefore, kafka, newTopic, produce, range, unique } from './support.ts';

const base = { pipeline: 'p', name: 'it', notice() {} };

describe('check', () => {
  test('readKafka proves its options, its topic and its positions', async () => {
    const options = { brokers: kafka.brokers, topic: await newTopic() };
    const context = { ...base, follow: false, positions: new Map(), hint: null };
    const check = (more = {}, position?: object) =>
      readKafka({ ...options, ...more }).check!({
        ...context,
        positions: new Map(position && [[`${options.topic}-0`, position]]),
      });
    await check();
    await expect(check({ topic: unique('none') })).rejects.toMatchObject({ code: 'KAFKA_NO_TOPIC' });
    await expect(check({ start: 'now' })).rejects.toMatchObject({ code: 'USAGE' });

    await produce(
      options.topic,
      range(5).map((value) => ({ value })),
    );
    const source = readKafka(options);
    onTestFinished(() => source.close!());
    const position = (await source.read(`${options.topic}-0`, undefined, 1, context)).position as object;
    await check({}, position);
    await expect(check({}, { ...position, topicId: 'other' })).rejects.toThrow('created again');
    await deleteBefore(options.topic, 3);
    await expect(check({}, position)).rejects.toMatchObject({ code: 'KAFKA_LOST' });
    await check({ onLoss: 'skip' }, position);
  });

  test('writeKafka proves its topic, creates none, and fences no writer', async () => {
    const options = { brokers: kafka.brokers, topic: await newTopic(), txidTopic: unique('txids') };
    const context: any = { ...base, lineage: unique('lineage'), committedTxid: async () => 9, record() {} };
    await expect(writeKafka({ ...options, topic: unique('none') }).check!(context)).rejects.toThrow(
      'no topic',
    );
    const sink = writeKafka(options);
    onTestFinished(() => sink.close!());
    await sink.check!(context);
    const ledger = writeKafka({ brokers: kafka.brokers, topic: options.txidTopic });
    await expect(ledger.check!(context)).rejects.toThrow('no topic');

    await sink.write([1], { lineage: context.lineage, txid: 1 }, context);
    await Promise.all([sink.check!(context), writeKafka(options).check!(context)]);
    await sink.write([2], { lineage: context.lineage, txid: 2 }, context);
    expect(await consumeJson(options.topic)).toEqual([1, 2]);
  });
});

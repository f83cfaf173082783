// The source and the sink without a run around them.
import { onTestFinished } from 'vitest';
import { readKafka, writeKafka } from '../../../dist/kafka.js';
import { kafka, unique, type Later } from './support.ts';

/** The source by itself, called as the engine calls it. */
export function sourceOf(topic: string | string[], options: object = {}, later: Later = onTestFinished) {
  const source: any = readKafka({ brokers: kafka.brokers, topic, group: false, ...options });
  later(() => source.close());
  const context = { pipeline: 'p', name: 'in', follow: false, notice() {}, hint: undefined };
  const read = (partition: string, position?: object, limit = 1000) =>
    source.read(partition, position, limit, context);
  return {
    source,
    read,
    list: async (positions = new Map()) =>
      (await source.partitions({ ...context, positions })).map(({ id }: any) => id),
    async readAll(partition: string, position?: object) {
      const [rows, unreadable]: any[][] = [[], []];
      for (let result; (result = await read(partition, position)).position; position = result.position) {
        rows!.push(...result.rows);
        unreadable!.push(...result.unreadable);
      }
      return { rows: rows!, unreadable: unreadable!, values: rows!.map(({ value }) => value), position };
    },
  };
}

/** Instances of one sink, which share a mark. */
export function sinksOf(options: object, later: Later = onTestFinished) {
  const saved = { mark: undefined as unknown, lineage: unique('lineage') };
  return (more: object = {}) => {
    const sink: any = writeKafka({ brokers: kafka.brokers, ...options, ...more } as any);
    later(() => sink.close());
    const notices: string[] = [];
    const context = {
      ...{ pipeline: 'p', name: 'out', lineage: saved.lineage, committedTxid: async () => 100 },
      notice: (text: string) => notices.push(text),
      get mark() {
        return saved.mark;
      },
      record: async (mark: unknown) => void (saved.mark = mark),
    };
    return {
      notices,
      writeParts: (txid: number, parts: AsyncIterable<unknown[]>) =>
        sink.writeParts(parts, { lineage: saved.lineage, txid }, context),
      open: () => sink.open(context),
      write: (txid: number, rows: unknown[]) => sink.write(rows, { lineage: saved.lineage, txid }, context),
    };
  };
}

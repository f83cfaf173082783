import { z } from 'zod';
import { pipeline } from '../../../src/index.ts';
import { readKafka, writeKafka } from '../../../src/kafka.ts';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
const is =
  <A>() =>
  <B>(_value: B, _same: Same<A, B>) => {};
const [brokers, topic] = ['kafka:9092', 'orders'];

export default pipeline('types', (p) => {
  p.source('a', readKafka({ brokers, topic, format: 'text' })).peek((r) =>
    is<string | null>()(r.value, true),
  );
  p.source('b', readKafka({ brokers, topic, format: 'bytes', keyFormat: 'bytes' })).peek((r) => {
    is<Uint8Array | null>()(r.value, true);
    is<Uint8Array | null>()(r.key, true);
  });
  p.source('c', readKafka({ brokers, topic, format: 'text', schema: z.coerce.number() })).peek((r) =>
    is<number | null>()(r.value, true),
  );
  p.source('d', readKafka<{ n: number }>({ brokers, topic }))
    .peek((r) => is<{ n: number } | null>()(r.value, true))
    .sink('out', writeKafka({ brokers, topic, key: (r) => is<string | null>()(r.key, true) }));
  // @ts-expect-error There is no such start.
  readKafka({ brokers, topic, start: 'beginning' });
});

// leister/kafka: topics as sources, sinks and spouts.
export { readKafka } from './connectors/kafka/read-kafka.ts';
export type { ReadKafkaOptions } from './connectors/kafka/read-kafka.ts';
export type { KafkaRecord } from './connectors/kafka/records.ts';
export { KafkaSpout } from './connectors/kafka/spout.ts';
export type { KafkaSpoutOptions } from './connectors/kafka/spout.ts';
export { writeKafka } from './connectors/kafka/write-kafka.ts';
export type { WriteKafkaOptions } from './connectors/kafka/write-kafka.ts';

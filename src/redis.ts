export { readRedisStream, type RedisEntry } from './connectors/redis/source.ts';
export { writeRedis } from './connectors/redis/sink.ts';
export type { RedisWriter } from './connectors/redis/writer.ts';

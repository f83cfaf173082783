// The package exports all of this.
export { defineSink, defineSource } from '../connectors/define.ts';
export { type PushSource, pushSource } from '../connectors/push.ts';
export type { Sink } from '../contracts/sink.ts';
export type { Source } from '../contracts/source.ts';
export type { Duration } from '../base/duration.ts';
export type { Key } from '../base/key.ts';
export type { Aggregator } from '../operators/aggregation.ts';
export {
  combiner,
  count,
  countDistinct,
  last,
  max,
  mean,
  min,
  reducer,
  sum,
  topK,
} from '../operators/aggregators.ts';
export type { BoltCall, KeyedBolt } from '../operators/stateful-bolt.ts';
export {
  type CountWindow,
  session,
  sliding,
  slidingCount,
  type TimeWindow,
  tumbling,
  tumblingCount,
} from '../operators/window-kinds.ts';
export { pipeline } from './planner.ts';
export type {
  Grouped,
  Joined,
  KeyValue,
  Pipeline,
  PipelineBuilder,
  State,
  Stream,
  TimedStream,
  WindowResult,
} from './types.ts';

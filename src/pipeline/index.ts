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
} from '../operators/aggregators.ts';
export { approxDistinct } from '../operators/summaries/approx-distinct.ts';
export { maxDecimal, minDecimal } from '../operators/summaries/extreme-decimal.ts';
export { quantile } from '../operators/summaries/quantile.ts';
export { maxBy, minBy, topK } from '../operators/summaries/ranked-rows.ts';
export { stddev } from '../operators/summaries/stddev.ts';
export { sumDecimal } from '../operators/summaries/sum-decimal.ts';
export type { BoltCall, KeyedBolt } from '../operators/stateful-bolt.ts';
export { tumbling, sliding } from '../operators/fixed-window.ts';
export { session } from '../operators/session-window.ts';
export { tumblingCount, slidingCount } from '../operators/count-window.ts';
export type { CountWindow, TimeWindow } from '../operators/window-kinds.ts';
export { pipeline } from './planner.ts';
export type { KeyValue } from '../operators/aggregate.ts';
export type { Joined } from '../operators/join/join.ts';
export type { Change } from '../operators/tables/changes.ts';
export type { LiveWindow } from '../operators/tables/windows.ts';
export type { WindowResult } from '../operators/window-output.ts';
export type {
  Grouped,
  GroupedTable,
  Pipeline,
  PipelineBuilder,
  State,
  Stream,
  Table,
  TimedStream,
} from './types.ts';

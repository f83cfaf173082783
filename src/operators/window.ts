// window(kind).aggregate. Each kind of window has a file of its own.
import type { KeyValue } from './aggregate.ts';
import { aggregationOf, type Aggregators } from './aggregation.ts';
import { countWindowOperator } from './count-window.ts';
import { fixedWindowOperator } from './fixed-window.ts';
import { sessionOperator } from './session-window.ts';
import { requireTime, type Emitting, type Site } from './step.ts';
import type { WindowSpec } from './window-kinds.ts';

/** The result of the window `[start, end)`, in epoch milliseconds. Its own time is `end - 1`. */
export interface WindowResult<K, V> {
  key: K;
  start: number;
  end: number;
  value: V;
}

export type WindowRow<K, V, Kind extends 'time' | 'count'> = Kind extends 'time'
  ? WindowResult<K, V>
  : KeyValue<K, V>;

export function windowAggregate<K, T, R, Kind extends 'time' | 'count'>(
  { name, timing }: Site,
  spec: WindowSpec,
  aggregator: Aggregators<T, R>,
): Emitting<WindowRow<K, R, Kind>> {
  const aggregation = aggregationOf(aggregator, name);
  if (spec.type === 'count') return countWindowOperator(spec, aggregation);
  requireTime(timing, `The window "${name}", ${spec.label},`);
  return spec.type === 'session'
    ? sessionOperator(spec, aggregation)
    : fixedWindowOperator(spec, aggregation);
}

// window(kind).aggregate. Each kind of window has a file of its own.
import type { Operator } from '../contracts/operator.ts';
import type { KeyValue } from './aggregate.ts';
import { aggregationOf, type Aggregation, type Aggregators } from './aggregation.ts';
import { countWindowOperator } from './count-window.ts';
import { fixedWindowOperator } from './fixed-window.ts';
import { sessionOperator } from './session-window.ts';
import { requireTime, type Emitting, type Site } from './step.ts';
import type { FixedSpec, SessionSpec, WindowSpec } from './window-kinds.ts';
import { toStream, type WindowOutput, type WindowResult } from './window-output.ts';

export type WindowRow<K, V, Kind extends 'time' | 'count'> = Kind extends 'time'
  ? WindowResult<K, V>
  : KeyValue<K, V>;

export function windowAggregate<K, T, R, Kind extends 'time' | 'count'>(
  site: Site,
  spec: WindowSpec,
  aggregator: Aggregators<T, R>,
): Emitting<WindowRow<K, R, Kind>> {
  const aggregation = aggregationOf(aggregator, site.name);
  if (spec.type === 'count') return countWindowOperator(spec, aggregation);
  return timeWindowOperator(site, spec, aggregation, toStream);
}

export function timeWindowOperator(
  { name, timing }: Site,
  spec: FixedSpec | SessionSpec,
  aggregation: Aggregation,
  output: WindowOutput,
): Operator {
  requireTime(timing, `The window "${name}", ${spec.label},`);
  return spec.type === 'session'
    ? sessionOperator(spec, aggregation, output)
    : fixedWindowOperator(spec, aggregation, output);
}

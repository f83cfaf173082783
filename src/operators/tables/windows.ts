// `window(kind).table`. One part is the window's own operator, which tells of each open window as it changes.
import type { Duration } from '../../base/duration.ts';
import { refuse } from '../../base/errors.ts';
import { isKeyPart } from '../../base/key.ts';
import { Phase, type Operator, type OperatorTask } from '../../contracts/operator.ts';
import type { Maybe } from '../../contracts/plan.ts';
import { PART, WINDOW_TABLE } from '../../contracts/stored.ts';
import { aggregationOf } from '../aggregation.ts';
import { checkDuration, checkOptions } from '../checks.ts';
import type { Site } from '../step.ts';
import type { WindowSpec } from '../window-kinds.ts';
import type { WindowOutput } from '../window-output.ts';
import { timeWindowOperator } from '../window.ts';
import { namedTable, sendTo } from './parts.ts';

export interface WindowTableOptions {
  keep?: Duration;
}

/** A window so far. `final` turns true when the watermark reaches `end`. */
export interface LiveWindow<V> {
  start: number;
  end: number;
  value: V;
  final: boolean;
}

/** `'a'` and `['a']` spread to one key, so they are one group. */
const groupOf = (key: unknown): unknown =>
  Array.isArray(key) && key.length === 1 && isKeyPart(key[0]) ? key[0] : key;

const rowKey = (group: unknown, start: number): unknown[] => [
  ...(Array.isArray(group) ? group : [group]),
  start,
];

const toTable: WindowOutput = {
  closed: ({ key, ...window }, keyed) =>
    sendTo(rowKey(key, window.start), [{ ...window, final: true }], keyed),
  live: {
    changed: ({ key, ...window }, keyed) =>
      sendTo(rowKey(key, window.start), [{ ...window, final: false }], keyed),
    merged: (key, start, keyed) => sendTo(rowKey(key, start), [], keyed),
  },
};

/** Every final window has a timer at its end, and `keep` only sets its clock back. So `keep` may change between runs. */
const rows: OperatorTask = {
  needs() {},
  onRow({ value }, keyed) {
    const [window] = value as Maybe<LiveWindow<unknown>>;
    keyed.set('', window);
    if (window?.final)
      keyed.setTimer({
        clock: 'event',
        time: window.end - 1,
        phase: Phase.Cleanup,
        id: 'final',
        isNew: true,
      });
  },
  onTimer: (_, keyed) => keyed.set('', undefined),
};

export function windowTable(
  site: Site,
  spec: WindowSpec,
  aggregator: unknown,
  options: WindowTableOptions = {},
): { windows: Operator; table: Operator } {
  const { name } = site;
  checkOptions(options, ['keep'], `The table "${name}"`);
  if (spec.type === 'count') {
    refuse(
      'BAD_PLAN',
      `The table "${name}" needs windows in time, as its keys hold their start. Follow ${spec.label} with aggregate.`,
    );
  }
  const keepMs = options.keep === undefined ? Infinity : checkDuration(options.keep, `The keep of "${name}"`);
  const windows = timeWindowOperator(site, spec, aggregationOf(aggregator, name), toTable);
  const table = namedTable({ ...windows.shape, kind: WINDOW_TABLE }, rows);
  return {
    windows: {
      ...windows,
      fold: { lift: (row) => row, ...windows.fold, key: groupOf },
      shape: { kind: PART, detail: 'open windows' },
    },
    table: { ...table, takesChanges: true, clocks: ['event'], keepMs },
  };
}

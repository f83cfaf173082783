// What the three kinds of window share.
import { preview, refuse } from '../base/errors.ts';
import type { Shape } from '../contracts/operator.ts';
import { type Aggregation, fieldTypes } from './aggregation.ts';

/** A window in time, made by `tumbling`, `sliding` or `session`. `K` is the keys that it can take. */
export interface TimeWindow<K = unknown> {
  readonly '~window': 'time';
  /** Only for type inference. */
  readonly '~key'?: (key: K) => void;
}

/** A window over a number of rows, made by `tumblingCount` or `slidingCount`. */
export interface CountWindow {
  readonly '~window': 'count';
}

export type Span = readonly [start: number, end: number];

export interface Spans {
  /** Every window that holds the time. */
  spans(time: number): Span[];
  /** The same for times that have the same windows. */
  pane(time: number): number;
}

export interface FixedSpec extends Spans {
  readonly type: 'fixed';
  readonly label: string;
  /** A time can be in several windows. */
  readonly overlaps?: boolean;
  /** Where each key has a calendar of its own. `of` calls the user's function. */
  readonly zones?: { of(key: unknown): string; spansIn(zone: string): Spans };
}

export interface SessionSpec {
  readonly type: 'session';
  readonly label: string;
  readonly gapMs: number;
}

export interface CountSpec {
  readonly type: 'count';
  readonly label: string;
  readonly size: number;
  readonly slide: number;
}

export type WindowSpec = FixedSpec | SessionSpec | CountSpec;

const SPEC = Symbol.for('leister.window');

/** A row is added to each window that holds it. */
const OVERLAP_MAX = 100_000;

export function toWindowKind<W>(spec: WindowSpec): W {
  return Object.freeze({ [SPEC]: spec }) as W;
}

export const isWindowKind = (value: unknown): boolean =>
  typeof value === 'object' && value !== null && SPEC in value;

export function specOf(kind: unknown): WindowSpec {
  return (
    (kind as { [SPEC]?: WindowSpec } | null | undefined)?.[SPEC] ??
    refuse(
      'BAD_PLAN',
      `window got ${preview(kind, 80)}. Give tumbling(size), sliding(size, slide), session(gap), ` +
        `tumblingCount(n) or slidingCount(n, slide).`,
    )
  );
}

export function checkSlide(size: number, slide: number, label: string): void {
  if (slide > size) {
    refuse(
      'BAD_PLAN',
      `${label} slides further than its size, so some rows would be in no window. The size comes first.`,
    );
  }
  if (size / slide > OVERLAP_MAX) {
    refuse('BAD_PLAN', `${label} would add each row to over ${OVERLAP_MAX} windows. Use a longer slide.`);
  }
}

export function windowShape(spec: WindowSpec, aggregation: Aggregation): Shape {
  return { kind: 'window', detail: `${spec.label} of ${aggregation.type}`, ...fieldTypes(aggregation) };
}

// Stored: how a checkpoint names things. Every store keeps some facts only inside labels that were written for people,
// and nothing but this file may read them out.
import type { Shape } from './operator.ts';
import type { PartitionRecord } from './store.ts';

/** Stored: Redis keeps a partition's record under it, and PostgreSQL under its digest. */
export function partitionId({ source, partition }: Pick<PartitionRecord, 'source' | 'partition'>): string {
  return JSON.stringify([source, partition]);
}

/** Whether a record only keeps a position for its source, and is no partition to show. */
export const isShelved = ({ label, rows }: Pick<PartitionRecord, 'label' | 'rows'>): boolean =>
  label === '' && rows === 0;

/** Whether a letter's `operator`, such as `orders > map`, is this source or keyed step, or is chained to it. */
export function isChainedTo(operator: string, root: string): boolean {
  return `${operator} > `.startsWith(`${root} > `);
}

/** The kinds of the states that table operators keep for themselves. */
export const PART = 'part';
export const CHANGES = 'changes';
/** Its values hold a window's result beside its bounds. */
export const WINDOW_TABLE = 'window table';

/** Reserves a new name until its rebuild commits. */
export const BEING_REBUILT: Shape = { kind: PART, detail: 'being rebuilt' };

export const isBeingRebuilt = ({ kind, detail }: Shape): boolean =>
  kind === BEING_REBUILT.kind && detail === BEING_REBUILT.detail;

/** Holds the rows that a source retains. */
export const ARCHIVE: Shape = { kind: PART, detail: 'retained rows' };

export const archiveOf = (source: string): string => `${source}~retained`;

export const isArchive = ({ kind, detail }: Shape): boolean =>
  kind === ARCHIVE.kind && detail === ARCHIVE.detail;

export const isInner = ({ kind }: Pick<Shape, 'kind'>): boolean => kind === PART || kind === CHANGES;

/** Whether it is a state that the user has named, and may query. */
export function isState({ kind }: Pick<Shape, 'kind'>): boolean {
  return !['source', 'sink', PART, CHANGES].includes(kind);
}

/** A bolt's version ends its detail, unless it is the first. */
export const withVersion = (detail: string, version: number): string =>
  version === 1 ? detail : `${detail}, version ${version}`;

export function splitVersion({ kind, detail }: Shape): { detail: string; version: number } {
  const [, rest, version] = (kind === 'stateful bolt' && /^(.*), version (\d+)$/.exec(detail)) || [];
  return { detail: rest ?? detail, version: Number(version ?? 1) };
}

/** A count window, such as `tumblingCount(3) of sum`, has no start and end. */
export function hasTimeWindows({ kind, detail }: Shape): boolean {
  return kind === 'window' && !/^\w+Count\(/.test(detail);
}

/** They end the detail of a join whose rows are in blocks, so that a release which would not see those refuses it. */
export const IN_BLOCKS = ', in blocks';
export const PARTLY_IN_BLOCKS = ', partly in blocks';

/** A shape's `detail` without what it says of the layout. */
export const plainDetail = (detail: string): string =>
  detail.replace(PARTLY_IN_BLOCKS, '').replace(IN_BLOCKS, '');

export const hasBlocks = ({ kind, detail }: Pick<Shape, 'kind' | 'detail'>): boolean =>
  kind === 'join' && plainDetail(detail) !== detail;

/** A shape's `detail`, with the names of its fields where it has any. */
export function shapeInWords({ detail, fields }: Shape): string {
  return fields
    ? detail.replace('an object of aggregators', () => Object.keys(fields).join(', '))
    : plainDetail(detail);
}

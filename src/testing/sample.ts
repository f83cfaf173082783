// The first rows of a pipeline's real sources, as input for a recovery test.
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { isLeisterError, LeisterError, messageOf, refuse } from '../base/errors.ts';
import type { Plan, PlannedSource } from '../contracts/plan.ts';
import type { Rows } from './options.ts';

const PARTITIONS_MAX = 4;
/** Of each source. Short runs make for many schedules, and for a failure that is small to begin with. */
const ROWS_PER_RUN_MAX = 24;

export interface Sample {
  readonly source: string;
  /** Rows by the partition's label. */
  readonly partitions: ReadonlyMap<string, readonly unknown[]>;
  readonly rows: number;
  readonly unreadable: number;
}

/** Reads from the start, and never tells a source that anything was committed. */
export async function sampleSources(
  plan: Plan,
  rowsMax: number,
  notice: (text: string) => void,
): Promise<Sample[]> {
  const samples: Sample[] = [];
  for (const planned of plan.sources) {
    try {
      samples.push(await sampleSource(plan.name, planned, rowsMax, notice));
    } catch (cause) {
      if (isLeisterError(cause)) throw cause;
      const message = `Cannot take a sample of the source "${planned.name}": ${messageOf(cause)}`;
      throw new LeisterError('SOURCE_FAILED', message, { cause });
    } finally {
      await planned.source.close?.();
    }
  }
  return samples;
}

async function sampleSource(
  pipeline: string,
  { name, source }: PlannedSource,
  rowsMax: number,
  notice: (text: string) => void,
): Promise<Sample> {
  if (source.snapshots) {
    refuse(
      'NO_SAMPLE',
      `Cannot take a sample of the source "${name}", since it reads nothing without a state to keep its place. ` +
        'Generate its rows with checkRecovery from leister/testing.',
    );
  }
  const context = { pipeline, name, notice, follow: false };
  const listed = await source.partitions({ ...context, positions: new Map() });
  const share = Math.ceil(rowsMax / Math.min(listed.length, PARTITIONS_MAX));
  const partitions = new Map<string, unknown[]>();
  let [total, unreadable] = [0, 0];
  for (const partition of listed) {
    if (partitions.size === PARTITIONS_MAX || total >= rowsMax) break;
    const { id, label = id, hint } = typeof partition === 'string' ? { id: partition } : partition;
    const wanted = Math.min(share, rowsMax - total);
    let rows: unknown[] = [];
    let position: unknown;
    // A read may move on without giving a row, as past a header, so the reads are bounded too.
    for (let reads = 0; rows.length < wanted && reads <= wanted; reads++) {
      const read = await source.read(id, position, wanted - rows.length, { ...context, hint });
      rows = rows.concat(read.rows.slice(0, wanted - rows.length));
      unreadable += read.unreadable?.length ?? 0;
      if (read.position === undefined || isDeepStrictEqual(read.position, position)) break;
      position = read.position;
    }
    if (rows.length > 0) partitions.set(partitions.has(label) ? id : label, rows);
    total += rows.length;
  }
  return { source: name, partitions, rows: total, unreadable };
}

/** Each run takes some of the rows, in their order. */
export function arbitraryOf({ partitions }: Sample): fc.Arbitrary<Rows> {
  const some = (rows: readonly unknown[]): fc.Arbitrary<unknown[]> => {
    const maxLength = Math.min(rows.length, Math.ceil(ROWS_PER_RUN_MAX / Math.max(1, partitions.size)));
    const scattered = fc.subarray([...rows], { maxLength });
    // Neighbours are the rows that share windows and sessions, and find partners in a join.
    const neighbours = fc
      .tuple(fc.subarray([...Array(maxLength).keys()]), fc.nat(rows.length - maxLength))
      .map(([offsets, start]) => offsets.map((offset) => rows[start + offset]));
    return fc.noBias(fc.oneof(scattered, neighbours));
  };
  if (partitions.size <= 1) return some([...partitions.values()][0] ?? []);
  return fc.record(Object.fromEntries([...partitions].map(([label, rows]) => [label, some(rows)])));
}

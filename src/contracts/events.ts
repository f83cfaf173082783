import type { PortableError } from '../base/errors.ts';
import type { Fence, LetterReason, PartitionRecord } from './store.ts';

/** The late rows of one `eventTime`. */
export interface LateRows {
  readonly operator: string;
  /** All rows that it saw, on time or not. */
  readonly seen: number;
  readonly late: number;
  /** Whether a `late()` stream took them. */
  readonly claimed: boolean;
  readonly lagMs: number;
  /** The lag that would have kept them all, the row that needed it, and the row that pushed the watermark. */
  readonly worst: {
    readonly lagMs: number;
    readonly origin: string;
    readonly raisedBy: string | null;
  } | null;
}

export type LetterCounts = Partial<Record<LetterReason, number>>;

/** The states whose entries a commit changed, for watches. */
export interface Written extends Fence {
  /** A name may come several times. It has `null` in place of keys that were not listed. */
  readonly states: readonly (readonly [name: string, keys: readonly string[] | null])[];
}

export interface CommitEvent {
  readonly kind: 'commit';
  readonly txid: number;
  readonly rows: number;
  /** From the start of the batch to its commit. */
  readonly tookMs: number;
  readonly deadLetters: LetterCounts;
  /** Dead letters that a retry removed, those that it wrote anew included. */
  readonly retried: number;
  readonly late: readonly LateRows[];
  /** Only where the run can be watched. */
  readonly written?: Written;
  /** For the partitions of this batch whose source knows. */
  readonly progress: readonly { readonly partition: string; readonly done: number; readonly total: number }[];
}

export type Listed = Pick<PartitionRecord, 'source' | 'partition' | 'label'> & {
  readonly isMissing?: boolean;
};

/** What the batch layer tells its host. Plain data, so that it can cross threads. */
export type RunEvent =
  | CommitEvent
  | { readonly kind: 'recovered'; readonly txid: number; readonly attempt: number }
  /** The set of partitions has changed, or a source was listed for the first time. */
  | {
      readonly kind: 'listed';
      /** Those that have been listed, with or without a partition. */
      readonly sources: readonly string[];
      readonly partitions: readonly Listed[];
    }
  | { readonly kind: 'notice'; readonly message: string }
  /** For the host to keep with `Store.setNote`. */
  | { readonly kind: 'note'; readonly key: string; readonly text: string | undefined }
  /** A failure that will be retried. `isRepeat` is for a sink's outage that goes on, whatever was committed meanwhile. */
  | {
      readonly kind: 'retrying';
      readonly message: string;
      readonly component?: string;
      readonly isRepeat?: true;
    }
  /** The run cannot go on, and the host must stop it. */
  | { readonly kind: 'fatal'; readonly error: PortableError }
  /** The input is at its end and every sink has its rows, or a stop was asked for and nothing is in flight. */
  | { readonly kind: 'finished' };

export function mergeLateRows(all: readonly LateRows[]): LateRows[] {
  const merged = new Map<string, LateRows>();
  for (const next of all) {
    const sum = merged.get(next.operator) ?? { ...next, seen: 0, late: 0 };
    merged.set(next.operator, {
      ...sum,
      seen: sum.seen + next.seen,
      late: sum.late + next.late,
      worst: (next.worst?.lagMs ?? -1) > (sum.worst?.lagMs ?? -1) ? next.worst : sum.worst,
    });
  }
  return [...merged.values()];
}

export function sumLetterCounts(all: readonly LetterCounts[]): LetterCounts {
  const sum: LetterCounts = {};
  for (const [reason, count] of all.flatMap(Object.entries) as [LetterReason, number][])
    sum[reason] = (sum[reason] ?? 0) + count;
  return sum;
}

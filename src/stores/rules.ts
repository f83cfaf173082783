// What every store does alike.
import { LeisterError } from '../base/errors.ts';
import { option } from '../base/spelling.ts';
import { total } from '../base/total.ts';
import type {
  Alteration,
  Checkpoint,
  Commit,
  Declared,
  Head,
  NameChanges,
  OutboxEntry,
  OutboxPart,
  PartitionRecord,
  Progress,
  WriteSet,
} from '../contracts/store.ts';
import { isChainedTo, isShelved } from '../contracts/stored.ts';

/** How many txids `leister checkpoints` can list, and how many positions for each. */
export const HISTORY_TXIDS = 1000;
export const HISTORY_POSITIONS = 16;

/** What the history keeps of the partitions that a commit moved. */
export function positionsOf(partitions: readonly PartitionRecord[]): Checkpoint['positions'] {
  return partitions
    .filter((record) => !isShelved(record))
    .slice(0, HISTORY_POSITIONS)
    .map(({ source, label, position, rows }) => ({ source, label, position, rows }));
}

/** What the history needs of a write set. */
export interface Summary {
  readonly deadLetters: number;
  readonly positions: Checkpoint['positions'];
}

export function summaryOf({ letters = [], partitions = [] }: WriteSet): Summary {
  return { deadLetters: letters.length, positions: positionsOf(partitions) };
}

/** A commit's line in the history, from the write sets that it holds. */
export function checkpointOf(
  { txid, timeMs, rows, progress }: Commit,
  writes: readonly Summary[],
): Checkpoint {
  const deadLetters = total(writes, (one) => one.deadLetters);
  const times = progress.watermarks.map(([, time]) => time);
  const watermark = times.length > 0 ? Math.min(...times) : null;
  const positions = writes.flatMap((one) => one.positions).slice(0, HISTORY_POSITIONS);
  return { txid, timeMs, rows, deadLetters, watermark, positions };
}

/** What the head keeps of a commit. */
export function lastOf({ attempt, sequence, timeMs, rows, more, due }: Commit): Head['last'] {
  return { attempt, sequence, timeMs, rows, more, due };
}

/** Without what else a store keeps beside it. */
export function headOf({ pipeline, lineage, owner, attempt, txid, rows, progress, last }: Head): Head {
  return { pipeline, lineage, owner, attempt, txid, rows, progress, last };
}

export const textOf = (rows: OutboxPart['rows']): string =>
  typeof rows === 'string' ? rows : Buffer.from(rows.buffer, rows.byteOffset, rows.length).toString();

/** For a store that keeps them as text. */
export const partsAsText = (parts: readonly OutboxPart[] = []): { sink: string; rows: string }[] =>
  parts.map(({ sink, rows }) => ({ sink, rows: textOf(rows) }));

export type OutboxRow = { txid: number; lineage: string; rows: string };

/** Takes parts of one txid, in order, and the number of the part after them if there is one. */
export function deliveryOf(parts: readonly OutboxRow[], next: number | undefined): OutboxEntry | undefined {
  if (!parts[0]) return undefined;
  const { txid, lineage } = parts[0];
  return { txid, lineage, parts: parts.map(({ rows }) => rows), ...(next !== undefined && { next }) };
}

/** `undefined` if the alteration was worked out for another head. */
export function progressAfter({ reset, basis }: Alteration, head: Head): Progress | undefined {
  if (basis && (basis.attempt !== head.attempt || basis.txid !== head.txid)) return undefined;
  const { progress } = basis ?? head;
  return { ...progress, watermarks: progress.watermarks.filter(([name]) => !reset.includes(name)) };
}

export const endsAttempt = ({ alters }: Commit): boolean =>
  alters !== undefined && alters.reset.length + (alters.rename?.length ?? 0) > 0;

/** The sources and keyed steps whose dead letters may still be retried after a rewind. `kept` is what was not reset. */
export function retryRoots(
  { spared = [] }: NameChanges,
  kept: readonly Omit<Declared, 'detail'>[],
): string[] {
  return [...kept.filter(({ kind }) => kind === 'source').map(({ name }) => name), ...spared];
}

export function keepsRetry(operator: string, roots: readonly string[]): boolean {
  return roots.some((root) => isChainedTo(operator, root));
}

/** `where` must hold no password. */
export function noState(where: string, what = 'state'): LeisterError {
  return new LeisterError(
    'NO_STATE',
    `There is no ${what} at ${where}. Check the ${where.includes('://') ? 'URL' : 'path'}, or run the pipeline first.`,
  );
}

export function stateExists(where: string, txid: number): LeisterError {
  return new LeisterError(
    'STATE_EXISTS',
    `${where} already holds state, at txid ${txid}. Leave out ${option('from')} to resume it, restore to another ${option('state')}, ` +
      `or add ${option({ overwrite: true })} to replace it.`,
  );
}

export function newerFormat(where: string, version: number, newest: number, doubt = ''): LeisterError {
  return new LeisterError(
    'STATE_NEWER',
    `${where} was written by a newer Leister: it has format ${version}, and this one reads up to ${newest}. ` +
      `Upgrade Leister to use it.${doubt}`,
  );
}

// Writing to a tree. A large commit appends a run. Runs are merged into one, or folded into the base, a range of
// places at a time: each step cuts that range off its sources, so any step may be the last before a crash.
import { compareText } from '../../../base/key.ts';
import { total } from '../../../base/total.ts';
import { hasBlocks } from '../../../contracts/stored.ts';
import type { Connection } from '../connection.ts';
import { IDS_PER_NAME, setView } from '../schema.ts';
import { NAMES, RUNS, type Run } from '../tables.ts';
import { dropTotal } from '../head.ts';
import { BlockWriter } from './block-writer.ts';
import type { ChangeStream } from './changes.ts';
import { BufferCursor, MergedCursor, weightOf } from './cursor.ts';
import { FilterWriter } from './filter.ts';
import { fold } from './fold.ts';
import { BASE } from './layer.ts';
import { boundOf, END, isDeletion, LineBuffer, seek, START } from './lines.ts';
import { renumbered } from './pack-writer.ts';
import type { Tree } from './tree.ts';

export interface RunLimits {
  /** Up to so many changes go straight into the base, unless runs are waiting. */
  readonly directLines: number;
  /** So many runs start a merge. */
  readonly runsMax: number;
}

/** A merge that goes by the clock takes its deletions to the base once it has so many. */
const DELETION_BYTES = 4096;

/** Has the view look through runs, and into the blocks of joins, for just as long as there are any. */
export function keepViewInStep(file: Connection): void {
  if (file.pending.has('view')) return;
  const needs = (): [hasRuns: boolean, hasJoins: boolean] => [
    RUNS.all(file).some(({ tree }) => tree % IDS_PER_NAME === 0),
    NAMES.all(file).some(hasBlocks),
  ];
  const before = String(needs());
  file.pending.set('view', () => void (String(needs()) !== before && setView(file.db, ...needs())));
}

export function createTree(tree: Tree): void {
  tree.base.put({ first: START, end: END, body: Buffer.alloc(0) });
}

/** It reads nothing, so a tree that is damaged can be dropped. */
export function dropTree(tree: Tree): void {
  const { file, id } = tree;
  keepViewInStep(tree.file);
  for (const table of ['entries', 'spans', 'blocks', 'packs', 'pack_uses'])
    file.sql(`DELETE FROM ${table} WHERE tree = ?`).run(id);
  RUNS.remove(file, 'tree = ?', id);
  dropTotal(file, id);
}

export function write(tree: Tree, changes: readonly ChangeStream[], limits: RunLimits): void {
  const { packs } = tree;
  const cursor = new MergedCursor(
    changes.map((one) => (one.packBytes > 0 ? renumbered(one.buffers, packs.add(one.packs)) : one.buffers)),
  );
  const [newest] = tree.runs;
  if (!newest && total(changes, ({ count }) => count) <= limits.directLines) {
    fold(tree.base, cursor, packs.releaser());
    return packs.settle();
  }
  keepViewInStep(tree.file);
  extend(tree, newRun(tree, (newest?.rank ?? BASE) + 1), cursor);
  startMerge(tree, limits);
}

function newRun({ file, id: tree }: Tree, rank: number): Run {
  const id = RUNS.all(file).reduce((most, run) => Math.max(most, run.id), BASE) + 1;
  return { id, tree, rank, first: START, end: START, weight: 0, target: null };
}

function save({ file }: Tree, run: Run): void {
  RUNS.replace(file, run, 'id = ?', run.id);
}

/** Adds lines at a run's end. With `deletions`, those are put there and not into the run. */
function extend(tree: Tree, run: Run, lines: MergedCursor, deletions?: LineBuffer): void {
  const blocks = new BlockWriter(tree.linesOf(run), run.end);
  const filters = tree.hasKeys ? new FilterWriter(tree.filtersOf(run), run.end) : undefined;
  let { weight } = run;
  while (lines.next()) {
    const { start, end } = lines;
    if (deletions && isDeletion(lines)) {
      deletions.append(lines, start, end);
      continue;
    }
    blocks.add(lines);
    filters?.add(lines);
    weight += weightOf(1, end - start);
  }
  const end = lines.stoppedAt ?? END;
  blocks.finish(end);
  filters?.finish(end);
  save(tree, { ...run, end, weight });
}

/**
 * Takes the newest runs, and each older one that is at most twice as large as they are. So a line is copied a few
 * times in all, and the runs together stay within a small multiple of what they amount to.
 */
function startMerge(tree: Tree, { runsMax }: RunLimits): void {
  const { runs } = tree;
  const busy = runs.findIndex(({ target, end }) => target !== null || end !== END);
  const idle = busy < 0 ? runs : runs.slice(0, busy);
  if (idle.length < runsMax) return;
  const merged = newRun(tree, idle[0]!.rank);
  let weight = 0;
  for (const [i, run] of idle.entries()) {
    if (i >= Math.max(2, runsMax / 3) && run.weight > 2 * weight) break;
    weight += run.weight;
    save(tree, { ...run, target: merged.id });
  }
  save(tree, merged);
}

/** Makes the base the target of every run, those in the middle of a merge too. */
export function startFold(tree: Tree): void {
  for (const run of tree.runs) save(tree, { ...run, target: BASE });
}

/** Of the merges and the fold that are under way, newest first. */
export function targetsOf(tree: Tree): number[] {
  return [...new Set(tree.runs.flatMap(({ target }) => target ?? []))];
}

/** Moves lines of about `weightMax` on to a target, and then any `more`. Says whether its sources have others. */
export function step(tree: Tree, target: number, weightMax: number, more?: () => number): boolean {
  const { runs } = tree;
  const sources = runs.filter((run) => run.target === target);
  if (sources.length === 0) return false;
  keepViewInStep(tree.file);
  const release = tree.packs.releaser();
  // With no older run to hide a line in, a deletion has only the base left to act on.
  const deletions = target !== BASE && sources.at(-1) === runs.at(-1) ? new LineBuffer() : undefined;
  const foldDeletions = (bytesMin: number): void => {
    if (!deletions || deletions.length < bytesMin) return;
    fold(tree.base, new BufferCursor([deletions.written]), release);
    deletions.length = 0;
  };
  const lines = new MergedCursor(
    sources.map((run) => tree.linesOf(run).lines(run.first, run.end)),
    weightMax,
    release,
    // Deletions may cost far more than the merge, so `more` must see their time.
    more && (() => (foldDeletions(DELETION_BYTES), more())),
  );
  if (target === BASE) fold(tree.base, lines, release);
  else {
    extend(
      tree,
      runs.find(({ id }) => id === target)!,
      lines,
      deletions,
    );
    foldDeletions(1);
  }
  tree.packs.settle();
  for (const run of sources) cutBelow(tree, run, lines.stoppedAt ?? END);
  return lines.stoppedAt !== undefined;
}

function cutBelow(tree: Tree, run: Run, bound: string): void {
  const [lines, filters] = [tree.linesOf(run), tree.filtersOf(run)];
  if (compareText(bound, run.end) >= 0) {
    for (const layer of [lines, filters]) layer.removeBelow(END);
    return void RUNS.remove(tree.file, 'id = ?', run.id);
  }
  if (compareText(bound, run.first) <= 0) return;
  // The view reads whole blocks, so none may keep a line that has moved on.
  const block = lines.covering(bound);
  const kept = seek(block.body, 0, boundOf(bound), 0);
  lines.removeBelow(kept > 0 ? bound : block.first);
  if (kept > 0) lines.put({ first: bound, end: block.end, body: block.body.subarray(kept) });
  if (tree.hasKeys) filters.removeBelow(filters.covering(bound).first);
  save(tree, { ...run, first: bound });
}

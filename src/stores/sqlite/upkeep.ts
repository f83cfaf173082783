// The work on a file that changes nothing which can be read from it: merging runs, folding them into the base, emptying
// sparse packs, and giving free pages back.
import { setImmediate } from 'node:timers/promises';
import { assert, isUnreachable } from '../../base/errors.ts';
import { groups } from '../../base/groups.ts';
import type { Slicer, Steps } from '../../base/slicer.ts';
import { total } from '../../base/total.ts';
import { treeOf } from './catalog.ts';
import type { Connection } from './connection.ts';
import { RUNS } from './tables.ts';
import type { ChangeStream } from './tree/changes.ts';
import { weightOf } from './tree/cursor.ts';
import { BASE } from './tree/layer.ts';
import { repack } from './tree/repack.ts';
import { startFold, step, targetsOf, write, type RunLimits } from './tree/runs.ts';
import { Tree } from './tree/tree.ts';

export interface Limits extends RunLimits {
  /** The weight of a step that commits may be waiting for, and of one that has the file to itself. */
  readonly smallStep: number;
  readonly largeStep: number;
}

export const LIMITS: Limits = { directLines: 96, runsMax: 12, smallStep: 1 << 16, largeStep: 1 << 23 };

/** A commit moves each merge on by so many times its own weight, so merges keep up. */
const MERGE_PACE = 4;
/** A sparse pack frees at least half its size, so at twice a commit's packs that keeps up too. */
const REPACK_PACE = 3;
/** The wait for a fold after a commit that left no rows behind, and its bounds after one that did. */
const QUIET_MS = 250;
const BACKLOG_MS = 2000;
const BACKLOG_MS_MAX = 20_000;
/** While commits come: how long a step should take, and the pause between steps. */
const BUSY_STEP_MS = 4;
const BUSY_PAUSE_MS = 10;
/** The pages in the log that start a checkpoint. Commits wait for it, but a longer log copies more pages just once. */
const LOG_PAGES = { trickle: 256, backlog: 400, ending: 1000, sliced: 128 };
/** On a shared thread, in small steps: the weight between two looks at the clock, and a step that cannot look. */
const SLICED = { look: 1 / 16, blind: 4 };
/** Free pages are given back above a share of the file and so many bytes. A run that goes on would soon need some again. */
const FREE_KEPT = { running: { share: 0.125, bytes: 4_194_304 }, ended: { share: 0.03, bytes: 65_536 } };

/** All that one transaction changes in one tree. */
const byTree = (changes: readonly ChangeStream[]): ChangeStream[][] =>
  groups(changes, ({ part, name }) => part + name);

export class Upkeep {
  readonly #file: Connection;
  readonly #limits: Limits;
  readonly #slicer: Slicer | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isInBacklog = false;
  #commitMs = performance.now();
  #hasShrunk = false;
  /** Of the small step. Lines that are scattered over a base cost a hundred times what neighbours do. */
  #busyShare = 1 / 8;
  #failure: Error | undefined;

  constructor(file: Connection, limits: Limits = LIMITS, slicer?: Slicer) {
    this.#file = file;
    this.#limits = limits;
    this.#slicer = slicer;
    if (slicer) this.#checkpointAt(LOG_PAGES.sliced);
  }

  /** Inside a transaction. */
  write(changes: readonly ChangeStream[]): void {
    for (const group of byTree(changes))
      write(treeOf(this.#file, group[0]!.name, group[0]!.part), group, this.#limits);
  }

  /**
   * Does the share of merging that these changes owe, and yields before each transaction. A fold waits for a quiet
   * moment, unless none is in sight.
   */
  *makeRoomFor(changes: readonly ChangeStream[], isBacklog: boolean): Steps {
    const file = this.#file;
    const { smallStep, largeStep } = this.#limits;
    if (this.#failure) throw this.#failure;
    for (const group of byTree(changes)) {
      const tree = (): Tree => treeOf(file, group[0]!.name, group[0]!.part);
      const weight = total(group, ({ count, bytes }) => weightOf(count, bytes));
      for (const target of file.readNow(() => targetsOf(tree()))) {
        let left = target === BASE && !isBacklog ? 0 : Math.max(smallStep, MERGE_PACE * weight);
        while (left > 0) {
          yield;
          left -= this.#write(() => this.#move(tree(), target, Math.min(left, largeStep)));
        }
      }
      let left = REPACK_PACE * total(group, ({ packBytes }) => packBytes);
      if (left === 0 || !file.readNow(() => tree().packs.sparse())) continue;
      while (left > 0) {
        yield;
        const bytes = this.#blind(Math.min(left, largeStep));
        left = this.#write(() => repack(tree(), bytes, this.#limits)) ? left - bytes : 0;
      }
    }
  }

  /** Moves so much on to a target, or what a slice allows. Says how much, or `Infinity` once nothing is left. */
  #move(tree: Tree, target: number, weight: number): number {
    if (!this.#slicer) return step(tree, target, weight) ? weight : Infinity;
    const hasTime = this.#slicer.stopwatch();
    const part = Math.min(weight, SLICED.look * this.#limits.smallStep);
    let moved = part;
    const more = (): number => (moved < weight && hasTime() ? ((moved += part), part) : 0);
    return step(tree, target, part, more) ? moved : Infinity;
  }

  #blind(weight: number): number {
    return this.#slicer ? Math.min(weight, SLICED.blind * this.#limits.smallStep) : weight;
  }

  /** Plans the rest for when the run is quiet. A backlog's last batch may not know that it is, so that is timed. */
  committed(isBacklog: boolean): void {
    const nowMs = performance.now();
    const batchMs = this.#isInBacklog ? nowMs - this.#commitMs : 0;
    const delayMs = isBacklog ? Math.min(Math.max(BACKLOG_MS, 4 * batchMs), BACKLOG_MS_MAX) : QUIET_MS;
    if (isBacklog || this.#isInBacklog || !this.#timer) this.#stepAfter(delayMs);
    if (isBacklog !== this.#isInBacklog)
      this.#checkpointAt(isBacklog ? LOG_PAGES.backlog : LOG_PAGES.trickle);
    this.#isInBacklog = isBacklog;
    this.#commitMs = nowMs;
  }

  /** Does all that is left, or as much as it can until `isOver` says true. */
  async finish(isOver: () => boolean): Promise<void> {
    this.stop();
    this.#checkpointAt(LOG_PAGES.ending);
    if (this.#slicer) await this.#slicer.next();
    while (this.step(this.#limits.largeStep, 'ended') && !isOver()) await setImmediate();
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  /** Says whether there was anything to do. */
  step(weight: number, when: keyof typeof FREE_KEPT): boolean {
    const file = this.#file;
    const { runsMax } = this.#limits;
    // Each fold goes through the base again, so several rounds of repacking wait for one.
    const toRepack = (): Tree | undefined =>
      Tree.allOf(file).find(
        (tree) => tree.packs.sparse() && tree.runs.length < runsMax - 1 && !targetsOf(tree).includes(BASE),
      );
    if (file.readNow(toRepack)) {
      this.#write(() => repack(toRepack()!, this.#blind(weight), this.#limits));
      return true;
    }
    if (file.readNow(() => RUNS.all(file).length > 0)) {
      this.#write(() => {
        const tree = Tree.allOf(file).find(({ runs }) => runs.length > 0);
        if (!tree) return assert(RUNS.all(file).length === 0, 'a run belongs to no name');
        if (!targetsOf(tree).includes(BASE)) startFold(tree);
        this.#move(tree, BASE, weight);
      });
      return true;
    }
    const [free, all, pageBytes, isIncremental] = file.readNow(() =>
      ['freelist_count', 'page_count', 'page_size', 'auto_vacuum'].map((name) =>
        file.value<number>(`PRAGMA ${name}`)!,
      ),
    );
    if (isIncremental && free! > Math.max(FREE_KEPT[when].bytes / pageBytes!, FREE_KEPT[when].share * all!)) {
      const pages = Math.ceil(this.#blind(weight) / pageBytes!);
      this.#write(() => file.db.exec(`PRAGMA incremental_vacuum(${pages})`));
      return (this.#hasShrunk = true);
    }
    if (this.#hasShrunk) this.#emptyLog();
    return (this.#hasShrunk = false);
  }

  #checkpointAt(pages: number): void {
    this.#file.db.pragma(`wal_autocheckpoint = ${this.#slicer ? LOG_PAGES.sliced : pages}`);
  }

  #stepAfter(ms: number): void {
    clearTimeout(this.#timer);
    if (!this.#file.db.memory) this.#timer = setTimeout(() => this.#stepNow(), ms).unref();
  }

  #stepNow(): void {
    const { smallStep } = this.#limits;
    const startMs = performance.now();
    const isBusy = startMs - this.#commitMs < QUIET_MS;
    this.#timer = undefined;
    try {
      if (this.#file.db.inTransaction) this.#stepAfter(QUIET_MS);
      else if (this.step((isBusy ? this.#busyShare : 16) * smallStep, 'running')) {
        const factor = performance.now() - startMs > BUSY_STEP_MS ? 0.8 : 1.1;
        if (isBusy) this.#busyShare = Math.min(Math.max(factor * this.#busyShare, 1 / 32), 1);
        this.#stepAfter(isBusy ? BUSY_PAUSE_MS : 0);
      }
    } catch (error) {
      if (isUnreachable(error)) this.#stepAfter(BACKLOG_MS);
      else this.#failure = error as Error;
    }
  }

  /** With no sync: a power cut can only take such a step back, and the next commit's sync covers it. */
  #write<T>(action: () => T): T {
    const { db } = this.#file;
    if (this.#file.isWriting) return action();
    const level = db.pragma('synchronous', { simple: true }) as number;
    db.pragma(`synchronous = ${Math.min(level, 1)}`);
    try {
      return this.#file.writeNow(action);
    } finally {
      db.pragma(`synchronous = ${level}`);
    }
  }

  /** The file shrinks only in a checkpoint. It waits for no reader. */
  #emptyLog(): void {
    const { db, watch } = this.#file;
    if (!watch) return;
    const timeout = db.pragma('busy_timeout', { simple: true }) as number;
    watch.before();
    db.pragma('busy_timeout = 0');
    try {
      db.pragma('wal_checkpoint(TRUNCATE)');
    } finally {
      db.pragma(`busy_timeout = ${timeout}`);
    }
    watch.after();
  }
}

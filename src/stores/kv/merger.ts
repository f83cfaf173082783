// The merges that are too large for a commit to wait for. One that is cut off only leaves garbage.
import { isLeisterError, isUnreachable } from '../../base/errors.ts';
import { within } from '../../io/within.ts';
import { tableOf, type Change, type KvHead, type Run } from './head.ts';
import { RunWriter } from './run-writer.ts';
import type { Pages } from './scan.ts';
import type { Space } from './space.ts';
import { Draft, dueRuns, mergeRuns } from './tables.ts';

/** With more runs than this in a table, each commit pauses, so that the merges catch up. */
const RUNS_MAX = 24;
const PAUSE_MS = 1000;

export class Merger {
  /** The runs that are being merged. */
  readonly busy: Set<string> = new Set();
  readonly #space: Space;
  readonly #closing = new AbortController();
  /** By table. */
  readonly #merges = new Map<string, Promise<unknown>>();
  /** The merges of the tables that had too many runs at the last commit. */
  #behind: Promise<unknown>[] = [];
  #damage: Error | undefined;

  constructor(space: Space) {
    this.#space = space;
  }

  /** Before a commit. */
  async keepUp(): Promise<void> {
    if (this.#damage) throw this.#damage;
    if (this.#behind.length > 0) await within(PAUSE_MS, Promise.all(this.#behind));
  }

  /** After a commit, with the head that it made. */
  start(head: KvHead): void {
    for (const [name, table] of Object.entries(head.tables)) {
      const due = this.#merges.has(name) ? [] : dueRuns(name, table.runs);
      if (due.length === 0) continue;
      for (const { id } of due) this.busy.add(id);
      const merge = this.#merge(head, name, due, this.#closing.signal)
        // Anything else is met by a commit too, or has passed by the next merge.
        .catch((error: unknown) => isLeisterError(error, 'STATE_CORRUPT') && (this.#damage = error))
        .finally(() => {
          for (const { id } of due) this.busy.delete(id);
          this.#merges.delete(name);
        });
      this.#merges.set(name, merge);
    }
    this.#behind = [...this.#merges].flatMap(([name, merge]) =>
      tableOf(head, name).runs.length > RUNS_MAX ? [merge] : [],
    );
  }

  /** Does what is due, since runs that are all short would never finish a long merge. */
  async settle(signal: AbortSignal): Promise<void> {
    const stopped = new Promise((resolve) => signal.addEventListener('abort', resolve, { once: true }));
    const waited = (): Promise<unknown> => Promise.race([stopped, Promise.all(this.#merges.values())]);
    try {
      if (!signal.aborted) await waited();
      if (!signal.aborted) this.start(await this.#space.head());
      if (!signal.aborted) await waited();
    } catch (error) {
      if (!isUnreachable(error)) throw error;
    }
  }

  close(): void {
    this.#closing.abort();
  }

  async #merge(head: KvHead, name: string, due: readonly Run[], signal: AbortSignal): Promise<void> {
    const writer = new RunWriter(this.#space, head.attempt);
    const table = tableOf(head, name);
    const run = await writer.write(until(signal, mergeRuns(writer, table, due)));
    await writer.flush();
    await this.#space.update((now) => {
      const { runs, ...rest } = tableOf(now, name);
      const at = runs.findIndex(({ id }) => id === due[0]!.id);
      if (now.attempt !== head.attempt || due.some(({ id }, i) => runs[at + i]?.id !== id)) return undefined;
      const draft = new Draft(writer).begin(now);
      draft.set(name, { ...rest, runs: runs.toSpliced(at, due.length, ...(run ? [run] : [])) });
      return { ...now, tables: draft.tables };
    }, writer);
  }
}

async function* until(signal: AbortSignal, pages: Pages): AsyncGenerator<readonly Change[]> {
  for await (const page of pages) {
    signal.throwIfAborted();
    yield page;
  }
}

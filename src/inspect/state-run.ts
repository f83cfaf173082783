// Whether a run has a state now, as far as its lock or its heartbeat shows. Neither is touched.
import { readFile } from 'node:fs/promises';
import { beats, processOf, type Heartbeat } from '../contracts/heartbeat.ts';
import type { Head } from '../contracts/store.ts';
import { inodeOf } from '../io/inode.ts';
import { isOnServer, openHeartbeat } from '../stores/open-store.ts';
import { lockPathOf } from '../stores/sqlite/open.ts';

export interface StateRun {
  readonly status: 'running' | 'none' | 'silent' | 'unknown';
  readonly pid: number | null;
  readonly host: string | null;
  readonly silentMs: number | null;
}

const NOBODY = { pid: null, host: null, silentMs: null };

/** For the process that has the state. */
export const ownRun = (): StateRun => ({ ...NOBODY, status: 'running', pid: process.pid });

export class RunFinder {
  readonly #state: string;
  #heartbeat: Promise<Heartbeat & { close(): void }> | undefined;
  #isClosed = false;

  constructor(state: string) {
    this.#state = state;
  }

  async find({ owner }: Pick<Head, 'owner'>): Promise<StateRun> {
    if (!isOnServer(this.#state)) return lockHolder(lockPathOf(this.#state));
    if (!beats(owner) || this.#isClosed) return { ...NOBODY, status: owner === '' ? 'none' : 'unknown' };
    // A reader may have the right to read the state, and none to read the heartbeat.
    const last = await (await (this.#heartbeat ??= openHeartbeat(this.#state))).read().catch(() => undefined);
    if (!last?.holder) return { ...NOBODY, status: last ? 'none' : 'unknown' };
    const silentMs = Math.max(0, Math.round(last.ageMs));
    return { ...processOf(last.holder), status: silentMs < last.timeoutMs ? 'running' : 'silent', silentMs };
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    (await this.#heartbeat)?.close();
  }
}

/** Trying the lock could turn away a run that starts just then, so this reads the list that Linux keeps. */
async function lockHolder(path: string): Promise<StateRun> {
  const inode = inodeOf(path);
  if (inode === undefined) return { ...NOBODY, status: 'none' };
  const locks = await readFile('/proc/locks', 'utf8').catch(() => undefined);
  if (locks === undefined) return { ...NOBODY, status: 'unknown' };
  // Some file systems give another device here than to `stat`. SQLite's locks start at 1 GiB.
  const pid = new RegExp(`WRITE +(\\d+) \\w+:\\w+:${inode} 107374182\\d `).exec(locks)?.[1];
  if (pid !== undefined) return { ...NOBODY, status: 'running', pid: Number(pid) };
  return { ...NOBODY, status: inodeOf(path) === undefined ? 'none' : 'silent' };
}

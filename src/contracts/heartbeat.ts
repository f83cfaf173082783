// How a run on a server shows that it lives. It only says when a standby tries to take over: the head alone fences.

/** Starts the id of every owner that beats. Older releases and Storm have other ids. */
const MARK = 'beating-';

export const beats = (owner: string): boolean => owner.startsWith(MARK);

/** It ends with its random `id`, so that no holder's name starts with another's. */
export const holderName = (pid: number, host: string, id: string): string => `${MARK}${pid}@${host}@${id}`;

/** For people. A holder of an older release has neither. */
export function processOf(holder: string): { pid: number | null; host: string | null } {
  const [, pid, host = null] = /^(\d+)@(.*)@/.exec(holder.slice(MARK.length)) ?? [];
  return { pid: pid === undefined ? null : Number(pid), host };
}

export interface Beat {
  /** The run that beats, or `''` once it has let go. */
  readonly holder: string;
  /** For how long it may be silent. */
  readonly timeoutMs: number;
}

export interface LastBeat extends Beat {
  /** Every write raises it. */
  readonly count: number;
  /** By the server's clock. */
  readonly ageMs: number;
  /** The head's owner, at the same moment. */
  readonly owner: string;
}

/** One record beside the state, which no commit locks and no savepoint holds. Each call tries once. */
export interface Heartbeat {
  read(): Promise<LastBeat>;
  /** Says `false`, changing nothing, unless the record has the `expected` values. */
  write(beat: Beat, expected: Partial<Pick<LastBeat, 'holder' | 'count'>>): Promise<boolean>;
}

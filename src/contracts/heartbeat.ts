// How a run on a server shows that it lives. It only says when a standby tries to take over: the head alone fences.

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

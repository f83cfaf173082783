import type { Progress } from '../../contracts/store.ts';
import { NO_TIME, type BatchEnv } from '../protocol.ts';
import type { Wiring } from '../wiring.ts';

/** While it is ahead of the clock it goes a little slower, so that the two meet again. */
const PACE_AHEAD = 0.99;
const NOTICE_AHEAD_MS = 1000;
const NOTICE =
  'WARNING: the clock has been set back. So that windows keep closing, processingTime goes on from where it was, ' +
  'ahead of the clock, and 1% slower until the two meet.';

/** The time that `processingTime` gives: the clock's, except that it goes on when the clock is set back. */
export class ProcessingClock {
  readonly #env: BatchEnv;
  /** For each `processingTime`, the states that go by it and by no event time. */
  readonly #states: string[][];
  #timeMs = NO_TIME;
  #steadyMs = 0;
  #wasAhead = false;

  constructor(wiring: Wiring, env: BatchEnv) {
    const statesUnder = (kind: 'eventTime' | 'processingTime'): string[][] =>
      wiring.nodes.flatMap((node) => (node.kind === kind ? [wiring.statesUnder(node)] : []));
    const byEvents = statesUnder('eventTime').flat();
    this.#states = statesUnder('processingTime').map((names) =>
      names.filter((name) => !byEvents.includes(name)),
    );
    this.#env = env;
  }

  get nowMs(): number {
    return Math.floor(this.#timeMs);
  }

  move(clockMs: number, progress: Progress): void {
    const steadyMs = this.#env.clock.steadyMs();
    const onwardMs =
      this.#timeMs === NO_TIME
        ? this.#savedIn(progress)
        : this.#timeMs + PACE_AHEAD * (steadyMs - this.#steadyMs);
    this.#timeMs = Math.max(clockMs, onwardMs);
    this.#steadyMs = steadyMs;
    const isAhead = this.#states.length > 0 && this.#timeMs - clockMs > NOTICE_AHEAD_MS;
    if (isAhead && !this.#wasAhead) this.#env.notify({ kind: 'notice', message: NOTICE });
    this.#wasAhead = isAhead;
  }

  /** How far an earlier run has really come. A drain runs watermarks ahead of that, and they pass it on to new states. */
  #savedIn({ watermarks, expiredTo = [] }: Progress): number {
    const reached = new Map([...watermarks, ...expiredTo]);
    const leastOf = (names: string[]): number => {
      const times = names.filter((name) => reached.has(name)).map((name) => reached.get(name) ?? NO_TIME);
      return times.length > 0 ? Math.min(...times) : NO_TIME;
    };
    return Math.max(...this.#states.map(leastOf));
  }
}

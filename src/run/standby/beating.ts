// Keeps up a run's heartbeat, from when it takes a state on a server until it lets go.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { Worker } from 'node:worker_threads';
import { isUnreachable, messageOf, refuse } from '../../base/errors.ts';
import { UNBUNDLE } from '../../base/home.ts';
import type { Notice } from '../../base/notices.ts';
import { holderName, type Beat, type Heartbeat } from '../../contracts/heartbeat.ts';
import type { Store } from '../../contracts/store.ts';
import { threadEntry } from '../../io/own-files.ts';
import { within } from '../../io/within.ts';
import type { DeputyData } from './deputy.ts';

const BEATS_PER_TIMEOUT = 5;
const LET_GO_WAIT_MS = 2000;

export const periodOf = (timeoutMs: number): number => Math.min(60_000, timeoutMs / BEATS_PER_TIMEOUT);

interface Options {
  readonly state: string;
  readonly timeoutMs: number;
  /** It takes the state only in its turn. Any other run takes it from whoever has it. */
  readonly isStandby: boolean;
  readonly notice: Notice;
}

export class Beating {
  readonly beat: Beat;
  readonly #heartbeat: Heartbeat;
  readonly #options: Options;
  /** Counts this thread's beats, for the deputy. */
  readonly #made = new Int32Array(new SharedArrayBuffer(4));
  #phase: 'new' | 'beating' | 'unable' | 'ended' = 'new';
  #timer: NodeJS.Timeout | undefined;
  #deputy: Worker | undefined;

  constructor(heartbeat: Heartbeat, options: Options) {
    this.#heartbeat = heartbeat;
    this.#options = options;
    this.beat = { holder: holderName(process.pid, hostname(), randomUUID()), timeoutMs: options.timeoutMs };
  }

  /**
   * The same store, with the heartbeat taken before each call that fences another run. So a run that is refused
   * disturbs nobody. The owner that `recover` gives is the one to use, since it bears this run's mark.
   */
  guard(store: Store): Store {
    const guarded: Partial<Store> = {
      alter: async (change) => {
        await this.#hold();
        return store.alter(change);
      },
      recover: async (owner, claim) => {
        if (claim) await this.#hold();
        const isBare = this.#phase === 'unable' || owner.startsWith(this.beat.holder);
        return store.recover(isBare ? owner : `${this.beat.holder}/${owner}`, claim);
      },
    };
    return new Proxy(store, {
      get(_, name) {
        const member: unknown = Reflect.get(Object.hasOwn(guarded, name) ? guarded : store, name);
        return typeof member === 'function' ? (member.bind(store) as unknown) : member;
      },
    });
  }

  /** For when the record is this run's. */
  begin(): void {
    if (this.#phase !== 'new') return;
    this.#phase = 'beating';
    const periodMs = periodOf(this.beat.timeoutMs);
    let isUnderWay = false;
    const tick = async (): Promise<void> => {
      if (isUnderWay) return;
      isUnderWay = true;
      // The run's own calls tell of a server that fails.
      await this.#renew().then(
        () => Atomics.add(this.#made, 0, 1),
        () => {},
      );
      isUnderWay = false;
    };
    this.#timer = setInterval(() => void tick(), periodMs).unref();
    this.#startDeputy(periodMs);
  }

  /** With `letsGo`, a standby takes over at once. */
  async end(letsGo: boolean): Promise<void> {
    const wasBeating = this.#phase === 'beating';
    this.#phase = 'ended';
    clearInterval(this.#timer);
    await this.#deputy?.terminate();
    if (!wasBeating || !letsGo) return;
    const { holder, timeoutMs } = this.beat;
    // If this fails, a standby waits for the timeout.
    const written = this.#heartbeat.write({ holder: '', timeoutMs }, { holder }).catch(() => {});
    await within(LET_GO_WAIT_MS, written);
  }

  async #hold(): Promise<void> {
    if (this.#options.isStandby) {
      if (await this.#renew()) return;
      refuse('SUPERSEDED', 'Another run has taken over this state, so this one stops.');
    }
    if (this.#phase === 'unable' || this.#phase === 'ended') return;
    try {
      await this.#heartbeat.write(this.beat, {});
      this.begin();
    } catch (error) {
      if (isUnreachable(error) || this.#phase !== 'new') throw error;
      this.#phase = 'unable';
      this.#options.notice(
        `This run writes no heartbeat, so a standby would wait for it even after its end. ${messageOf(error)}`,
      );
    }
  }

  /** Whoever owns the head takes the record back, as after a pause that ended before a standby had fenced it. */
  async #renew(): Promise<boolean> {
    const { holder } = this.beat;
    if (await this.#heartbeat.write(this.beat, { holder })) return true;
    const { owner, count } = await this.#heartbeat.read();
    if (this.#phase === 'ended' || !owner.startsWith(holder)) return false;
    return this.#heartbeat.write(this.beat, { count });
  }

  #startDeputy(periodMs: number): void {
    const { state, isStandby, notice } = this.#options;
    const workerData: DeputyData = { state, beat: this.beat, periodMs, made: this.#made, warms: isStandby };
    const onError = (error: unknown): void => {
      if (!isStandby) return;
      notice(
        'WARNING: the heartbeat has no thread of its own, so this run loses the state if its event loop is ' +
          `blocked for the whole timeout. ${messageOf(error)}`,
      );
    };
    const entry = threadEntry('run/standby/deputy');
    if (!entry) return onError(`Its file is missing, so ${UNBUNDLE}.`);
    try {
      // It runs none of the user's code, so it needs none of the loaders and agents that Node was given.
      this.#deputy = new Worker(entry, { workerData, execArgv: [] });
      this.#deputy.on('error', onError).unref();
    } catch (error) {
      onError(error);
    }
  }
}

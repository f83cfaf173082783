// Everything that a task does to the world outside it crosses this boundary, where faults and scripts step in.
import type { Random } from '../../base/clock.ts';
import type { Awaitable } from '../../contracts/source.ts';
import type { Actor, Outside, Scheduler } from './scheduler.ts';

/** A moment at which something can go wrong. */
export interface Point {
  readonly actor: Actor;
  readonly target: 'store' | 'source' | 'sink' | 'network';
  /** The method that is called. On the network, `tuple` or `ack`. */
  readonly name: string;
  /** Whether the call has had its effect. A message has only `before`. */
  readonly phase: 'before' | 'after';
  /** The partition, sink or receiving task. */
  readonly subject?: string | undefined;
}

export interface Effect {
  /** The call or message waits here for it. */
  readonly hold?: Promise<void>;
  /** The call throws it. */
  readonly error?: Error;
  /** The message is lost. */
  readonly drop?: boolean;
  /** The commit breaks off inside its transaction, and this is called. */
  readonly tear?: () => void;
}

export type Interceptor = (point: Point) => Effect | undefined;

export class Boundary {
  readonly interceptors: Set<Interceptor> = new Set();
  readonly #scheduler: Scheduler;
  readonly #random: Random;

  constructor(scheduler: Scheduler, random: Random) {
    this.#scheduler = scheduler;
    this.#random = random;
  }

  /** Mostly short and now and then long, so that tasks overtake each other in every order. */
  latencyMs(): number {
    const square = this.#random() ** 2;
    return Math.floor(square * square * 8);
  }

  /** Every interceptor sees the point, and the first effect counts. */
  reach(point: Point): Effect | undefined {
    if (this.interceptors.size === 0) return undefined;
    let first: Effect | undefined;
    for (const interceptor of this.interceptors) {
      const effect = interceptor(point);
      first ??= effect;
    }
    return first;
  }

  /** Makes a call as if to another machine: it takes time on the way there, and again on the way back. */
  async call<T>(call: Omit<Point, 'phase'>, act: (effect: Effect | undefined) => Awaitable<T>): Promise<T> {
    const { actor, target, name, subject } = call;
    await actor.sleep(this.latencyMs());
    const before = this.reach({ actor, target, name, subject, phase: 'before' });
    if (before || !actor.running) await obey(before, actor);
    const result = await this.outside(actor, call, () => act(before));
    const after = this.reach({ actor, target, name, subject, phase: 'after' });
    if (after || !actor.running) await obey(after, actor);
    return result;
  }

  /** Runs code that may use real timers or I/O. Its outcome arrives at a virtual time that the seed picks. */
  outside<T>(actor: Actor, what: Outside, act: () => Awaitable<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      let arrive: () => void;
      actor.after(this.latencyMs(), () => arrive());
      const settled = this.#scheduler.waitFor(what);
      const fail = (error: unknown): void => {
        arrive = () => reject(error);
        settled();
      };
      try {
        Promise.resolve(act()).then((result) => {
          arrive = () => resolve(result);
          settled();
        }, fail);
      } catch (error) {
        fail(error);
      }
    });
  }
}

async function obey(effect: Effect | undefined, actor: Actor): Promise<void> {
  await effect?.hold;
  if (!actor.running) await actor.sleep(0);
  if (effect?.error) throw effect.error;
}

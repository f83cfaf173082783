// The values that `countDistinct` has seen. Each has a subkey of its own, so a row costs the same however many
// there are.
import { type Keyed, type Needs, Phase, type Timer } from '../contracts/operator.ts';

/** The start of the subkeys of one accumulator's members. `scope` is ASCII without a colon. */
export function memberPrefix(scope: string | number): string {
  return `m${scope}:`;
}

/** Above every subkey that starts with the prefix, which has one colon. */
export function endOf(prefix: string): string {
  return `${prefix.slice(0, prefix.indexOf(':'))};`;
}

interface MembersOptions {
  /** The accumulator is new, so nothing is read. */
  readonly empty?: boolean;
  /** Each member gets a timer that frees it once event time is past this. */
  readonly lastTime?: number;
}

/** One accumulator's members, during one `add`. */
export class Members {
  /** Whether any was stored. */
  added = false;
  readonly #keyed: Keyed;
  readonly #prefix: string;
  readonly #options: MembersOptions;

  constructor(keyed: Keyed, prefix: string, options: MembersOptions = {}) {
    this.#keyed = keyed;
    this.#prefix = prefix;
    this.#options = options;
  }

  /** Whether it is new. */
  add(member: string): boolean {
    const { empty, lastTime } = this.#options;
    const subkey = this.#prefix + member;
    if (!empty && this.#keyed.get(subkey) !== undefined) return false;
    this.#keyed.set(subkey, 1);
    if (lastTime !== undefined) {
      this.#keyed.setTimer({ clock: 'event', time: lastTime, phase: Phase.Cleanup, id: subkey });
    }
    return (this.added = true);
  }
}

/** For an aggregation that keeps none, so that nothing is allocated for a row. */
export const NO_MEMBERS: Pick<Members, 'add'> = { add: () => false };

export function wantMembers(members: Iterable<string>, prefix: string, needs: Needs): void {
  for (const member of members) needs.want(prefix + member);
}

export function wantAllMembers(prefix: string, needs: Needs): void {
  needs.wantRange(prefix, endOf(prefix));
}

export function freeAllMembers(prefix: string, keyed: Keyed): void {
  for (const [subkey] of keyed.range(prefix, endOf(prefix))) keyed.set(subkey, undefined);
}

/** Frees members whose end was not known when they were stored, a bounded number in each call. */
export function startSweep(from: string, { clock, time }: Pick<Timer, 'clock' | 'time'>, keyed: Keyed): void {
  keyed.setTimer({ clock, time, phase: Phase.Cleanup, id: from });
}

export function isSweep(timer: Timer): boolean {
  return timer.phase === Phase.Cleanup && timer.id.startsWith('m');
}

export function wantSweep(timer: Timer, needs: Needs): void {
  needs.wantRange(timer.id, endOf(timer.id), needs.pageRows);
}

export function sweep(timer: Timer, keyed: Keyed): void {
  const entries = keyed.range(timer.id, endOf(timer.id), keyed.pageRows);
  for (const [subkey] of entries) keyed.set(subkey, undefined);
  if (entries.length === keyed.pageRows) startSweep(entries.at(-1)![0], timer, keyed);
}

// Follows a topology's acks and fails from reading to reading, and finds the spout or bolt that is at fault.
import { total } from '../base/total.ts';
import type { Topology } from '../core/topology.ts';
import type { TaskStats } from '../engine/metrics.ts';
import type { Crash } from '../hosts/local/crash.ts';
import { crashFaults, RECOVERIES_KEPT, restartsOf } from './crashes.ts';
import type { Fault, Outcomes, Problem, Recovery } from './shapes.ts';
import { outcomesBy, Trend, type Failing } from './trend.ts';

/** An error explains the failures that are seen within this time. */
const EXPLAINS_MS = 10_000;
const NO_REASON =
  'It failed a tuple and gave no reason. Give the FailedError a message, or call reportError.';

interface Findings {
  readonly faults: Fault[];
  readonly recoveries: Recovery[];
  /** For the bolts that failed tuples without an error. */
  readonly problems: Problem[];
}

export const outcomesOf = (tasks: readonly TaskStats[]): Outcomes =>
  outcomesBy((name) => total(tasks, (task) => task[name]));

class Part {
  readonly id: string;
  readonly isSpout: boolean;
  readonly trend = new Trend();
  tasks: readonly TaskStats[] = [];
  /** Whether back-pressure has held it since the last reading. */
  wasHeld = false;
  /** The error that goes with its last failures. */
  cause: string | null = null;
  unexplained: Problem | undefined;

  constructor(id: string, isSpout: boolean) {
    this.id = id;
    this.isSpout = isSpout;
  }

  sum(name: 'failed' | 'heldMs' | 'backlog' | 'unanswered'): number {
    return total(this.tasks, (task) => task[name] ?? 0);
  }

  read(tasks: readonly TaskStats[], error: Problem | undefined, timeMs: number, isIdle: boolean): void {
    const before = { failed: this.sum('failed'), heldMs: this.sum('heldMs') };
    this.tasks = tasks;
    this.wasHeld = this.sum('heldMs') > before.heldMs;
    this.trend.add(outcomesOf(tasks), timeMs, isIdle);
    const failed = this.sum('failed') - before.failed;
    if (failed <= 0 || this.isSpout) return;
    this.cause = error && timeMs - error.timeMs < EXPLAINS_MS ? error.message : null;
    if (this.cause !== null) return;
    const count = (this.unexplained?.count ?? 0) + failed;
    this.unexplained = { timeMs, component: this.id, level: 'error', message: NO_REASON, count };
  }
}

export class TopologyFaults {
  readonly #topology: Topology;
  readonly #parts: Part[];
  #failing: Fault[] = [];
  #mended: Recovery[] = [];

  constructor(topology: Topology) {
    this.#topology = topology;
    this.#parts = topology.components.map(({ id, kind }) => new Part(id, kind === 'spout'));
  }

  /** `errors` are newest first. */
  read(
    stats: readonly TaskStats[],
    errors: readonly Problem[],
    crashes: readonly Crash[],
    timeMs: number,
  ): Findings {
    const isIdle = stats.every(({ backlog }) => backlog === 0);
    for (const part of this.#parts) {
      const tasks = stats.filter(({ componentId }) => componentId === part.id);
      part.read(
        tasks,
        errors.find(({ component }) => component === part.id),
        timeMs,
        isIdle,
      );
    }
    const failing = this.#faults();
    const [was] = this.#failing;
    if (was && failing.length === 0) {
      const how = was.kind === 'fails' ? 'failed' : 'timed out';
      const cause = `Tuples ${how}${was.component === null ? '' : ` in "${was.component}"`}${was.cause ? `: ${was.cause}` : '.'}`;
      this.#mended = [{ after: 'failures' as const, timeMs, txid: null, cause }, ...this.#mended].slice(
        0,
        RECOVERIES_KEPT,
      );
    }
    this.#failing = failing;
    return {
      faults: [...crashFaults(crashes, timeMs), ...failing],
      recoveries: [...this.#mended, ...restartsOf(crashes, timeMs)].sort((a, b) => b.timeMs - a.timeMs),
      problems: this.#parts.flatMap(({ unexplained }) => unexplained ?? []),
    };
  }

  /** A bolt's own counts come first. A spout's show what those cannot: timeouts, and one bad tuple in each tree. */
  #faults(): Fault[] {
    const faults = new Map<string | null, Fault>();
    for (const part of this.#parts.toSorted((a, b) => +a.isSpout - +b.isSpout)) {
      const { failing } = part.trend;
      if (!failing) continue;
      const culprit = part.isSpout ? this.#culpritBelow(part, failing) : part;
      const component = culprit?.id ?? null;
      const { sinceMs, share, isByTimeout } = failing;
      if (faults.has(component)) continue;
      const cause = isByTimeout ? null : (culprit?.cause ?? null);
      faults.set(component, { component, kind: isByTimeout ? 'timeouts' : 'fails', sinceMs, share, cause });
    }
    return [...faults.values()].sort((a, b) => +(a.component === null) - +(b.component === null));
  }

  #culpritBelow(spout: Part, { isByTimeout }: Failing): Part | undefined {
    const reached = new Set([spout.id]);
    for (const from of reached) {
      for (const { id, inputs } of this.#topology.components)
        if (inputs.some(({ component }) => component === from)) reached.add(id);
    }
    const bolts = this.#parts.filter(({ id, isSpout }) => !isSpout && reached.has(id));
    const most = (parts: Part[], read: (part: Part) => number): Part | undefined =>
      parts.filter((part) => read(part) > 0).sort((a, b) => read(b) - read(a))[0];
    if (!isByTimeout) {
      const lately = bolts.filter(({ trend }) => spout.trend.failedMs - trend.failedMs < EXPLAINS_MS);
      return most(lately, (bolt) => bolt.sum('failed'));
    }
    // The queue of a bolt that is held back is the fault of one after it.
    return most(bolts, (bolt) => bolt.sum('unanswered') + (bolt.wasHeld ? 0 : bolt.sum('backlog')));
  }
}

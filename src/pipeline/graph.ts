// What a pipeline's function has built: a graph, which the planner unfolds into a tree under each source and step.
import { preview, refuse } from '../base/errors.ts';
import type { Operator } from '../contracts/operator.ts';
import type {
  EventTimeNode,
  FunctionNode,
  MapAsyncNode,
  Plan,
  PlannedSource,
  ShuffleNode,
  TableNode,
  TableRow,
} from '../contracts/plan.ts';
import { CHANGES } from '../contracts/stored.ts';
import { hasTime, type Timing } from '../operators/step.ts';
import type { Part } from '../operators/tables/parts.ts';

/** The place where a stream's rows come out. */
export type Outlet = Vertex[];

type Settings<N> = Omit<N, 'id' | 'code' | 'next' | 'late' | 'slot' | 'call' | 'picksField'> & {
  readonly next: Outlet;
};

/** The user's function, where the node's own only calls it. */
interface Calling {
  readonly fn?: unknown;
}

export type Vertex =
  | Settings<FunctionNode>
  | Settings<MapAsyncNode>
  | (Settings<EventTimeNode> & { readonly late: Outlet })
  | { readonly kind: 'processingTime'; readonly next: Outlet }
  | { readonly kind: 'merge'; readonly next: Outlet }
  | (Settings<TableNode> & Calling)
  | (Omit<ShuffleNode, 'id' | 'code'> & Calling & { readonly label?: string })
  | { readonly kind: 'sink'; readonly name: string };

interface GraphStep {
  readonly name: string;
  /** It reads the state of an earlier step with the same name. */
  readonly query: boolean;
  readonly partOf?: string;
  readonly operator: Operator;
  readonly next: Outlet;
}

export function checkName(name: unknown, what: string): void {
  if (typeof name !== 'string' || name.trim() === '') {
    refuse('BAD_PLAN', `${what} takes a name as its first argument, but got ${preview(name, 80)}.`);
  }
  if (/[\p{Cc}\p{Cs}\u2028\u2029]/u.test(name)) {
    refuse(
      'BAD_PLAN',
      `The name ${JSON.stringify(name)} of ${what} has a control or broken character. Use plain text.`,
    );
  }
}

/** A stream's place in the graph. */
export interface Tap {
  readonly graph: Graph;
  readonly outlet: Outlet;
  readonly timing: Timing;
}

/** Rows on their way into a keyed step. */
export interface KeyedTap extends Tap {
  key(row: unknown): unknown;
}

/** The rows that a keyed step emits. */
export type StepTap = Tap & Pick<GraphStep, 'name' | 'operator'>;

export function mergedTiming(taps: readonly Tap[]): Timing {
  return taps
    .map(({ timing }) => timing)
    .reduce((a, b) => (a === b ? a : hasTime(a) && hasTime(b) ? 'event' : 'some'));
}

const keyOfRow = (row: unknown): unknown => (row as TableRow).key;

export class Graph {
  readonly sources: (Omit<PlannedSource, 'nodes'> & { readonly next: Outlet })[] = [];
  /** In the order they were made, which is upstream first. */
  readonly steps: GraphStep[] = [];
  readonly sinks: Plan['sinks'][number][] = [];
  readonly metrics: NonNullable<Plan['metrics']>[number][] = [];
  /** For each `groupBy` or `window` that nothing follows yet, what to tell the user. */
  readonly unfinished: Map<object, string> = new Map();
  finished = false;
  readonly #names = new Map<string, string>();

  checkOpen(what: string): void {
    if (this.finished) {
      refuse(
        'BAD_PLAN',
        `${what} was called after the pipeline's function had returned. Build the whole pipeline inside it.`,
      );
    }
  }

  claim(name: string, what: string): void {
    this.checkOpen(what);
    checkName(name, what);
    const holder = this.#names.get(name);
    if (holder) {
      refuse(
        'BAD_PLAN',
        `The name "${name}" is used twice, by ${holder} and by ${what}. Checkpoints go by name, so rename one.`,
      );
    }
    this.#names.set(name, what);
  }

  /** A name for a state that serves another. It is stored. Only a `changes()` can come twice, and is then numbered. */
  claimPart(owner: string, role: string): string {
    let name = `${owner}~${role}`;
    for (let n = 2; role === CHANGES && this.#names.has(name); n++) name = `${owner}~${role}${n}`;
    this.claim(name, `a part of "${owner}"`);
    return name;
  }

  /** Refuses an argument that is not of the `wanted` kind, and so has no tap, or that is of another graph. */
  own<T extends Tap>(tap: T | undefined, value: unknown, what: string, wanted: string): T {
    if (!tap) refuse('BAD_PLAN', `${what} takes ${wanted}, but got ${preview(value, 80)}.`);
    if (tap.graph === this) return tap;
    return refuse('BAD_PLAN', `${what} got part of another pipeline. Make both inside the same function.`);
  }

  /** Adds a keyed step that the inputs feed, one port each. */
  addStep(
    name: string,
    operator: Operator,
    inputs: readonly KeyedTap[],
    role: Partial<Pick<GraphStep, 'query' | 'partOf'>> = {},
  ): StepTap {
    const next: Outlet = [];
    const step = this.steps.push({ name, query: false, ...role, operator, next }) - 1;
    inputs.forEach(({ outlet, key }, port) => outlet.push({ kind: 'shuffle', key, step, port }));
    return { graph: this, outlet: next, timing: mergedTiming(inputs), name, operator };
  }

  /** Adds the steps of a table operator, and gives the last. `partOf` is for one that has no name of its own. */
  addParts(
    name: string,
    method: string,
    parts: readonly Part[],
    tables: readonly Outlet[],
    partOf?: string,
  ): StepTap {
    const taps: StepTap[] = [];
    const label = `${method}(${partOf === undefined ? name : ''})`;
    for (const { role, operator, inputs } of parts) {
      const own =
        role === undefined
          ? { name, ...(partOf && { partOf }) }
          : { name: this.claimPart(name, role), partOf: name };
      const next: Outlet = [];
      const step = this.steps.push({ ...own, query: false, operator, next }) - 1;
      inputs.forEach((input, port) => {
        const outlet = 'table' in input ? tables[input.table]! : taps[input.part]!.outlet;
        const taking = input.take && { take: input.take, fn: 'fn' in input ? input.fn : undefined };
        outlet.push({ kind: 'shuffle', key: keyOfRow, step, port, label, ...taking });
      });
      taps.push({ graph: this, outlet: next, timing: 'none', name: own.name, operator });
    }
    return taps.at(-1)!;
  }
}

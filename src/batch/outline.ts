// What each part of a plan is, apart from where it stands: the names around it, and the text of its functions.
import { snapshot } from '../base/snapshot.ts';
import { allNodes, type FunctionNode, type Node, type Plan } from '../contracts/plan.ts';
import type { Link, Route } from '../contracts/program.ts';
import { PART } from '../contracts/stored.ts';

/** A node, and how rows come to it. */
export interface Place {
  readonly node: Node;
  /** The name of the source or keyed step that it is under. */
  readonly root: string;
  /** That step's index, or -1 under a source. */
  readonly step: number;
  /** Whether that step only reads its state. */
  readonly lookup: boolean;
  readonly above: Route['steps'];
  /** The filters that a row has passed since it was last made anew. */
  readonly filters: readonly FunctionNode[];
}

/** Tries a stored row on filters. It tells apart branches that one helper has made with the same text. */
export function passesAll(filters: readonly FunctionNode[], row: unknown): boolean {
  try {
    return filters.every(({ fn }) => fn(snapshot(row)));
  } catch {
    return false;
  }
}

const LATE = ['late', 0] as const;

export class Outline {
  /** In the order in which the program's branches were written. */
  readonly places: Place[] = [];
  readonly #plan: Plan;

  constructor(plan: Plan) {
    this.#plan = plan;
    const visit = (nodes: readonly Node[], from: Omit<Place, 'node'>): void => {
      for (const node of nodes) {
        this.places.push({ ...from, node });
        const above = [...from.above, [node.kind, node.code] as const];
        const remakes = node.kind === 'map' || node.kind === 'flatMap' || node.kind === 'mapAsync';
        const filters = remakes ? [] : node.kind === 'filter' ? [...from.filters, node] : from.filters;
        if ('next' in node) visit(node.next, { ...from, above, filters });
        if ('late' in node) visit(node.late, { ...from, above: [...above, LATE], filters });
      }
    };
    for (const { name, nodes } of plan.sources)
      visit(nodes, { root: name, step: -1, lookup: false, above: [], filters: [] });
    plan.steps.forEach(({ name, nodes }, step) =>
      visit(nodes, { root: name, step, lookup: !this.owns(step), above: [], filters: [] }),
    );
  }

  /** Whether it names a step inside a table operator. */
  isPart(name: string): boolean {
    return this.#plan.steps.some((step) => step.name === name && step.operator.shape.kind === PART);
  }

  /** Whether the step is the first of its name. */
  owns(step: number): boolean {
    const { steps } = this.#plan;
    return steps.findIndex(({ name }) => name === steps[step]!.name) === step;
  }

  /** Every route that passes the place. */
  routesThrough({ node }: Place): Route[] {
    const below = new Set(allNodes([node]));
    return this.places.flatMap(({ node: last, above }) =>
      below.has(last) && !('next' in last && allNodes([last]).length > 1)
        ? { steps: [...above, [this.#kindOf(last), last.code] as const], end: this.#nameAt(last) ?? '' }
        : [],
    );
  }

  /** These nodes, and all that rows reach from them: through any keyed step, or only through lookups. */
  nodesBelow(nodes: readonly Node[], through: 'steps' | 'lookups' = 'steps'): Node[] {
    const found = allNodes(nodes);
    const steps = new Set<number>();
    for (const node of found) {
      if (node.kind !== 'shuffle' || steps.has(node.step)) continue;
      steps.add(node.step);
      if (through === 'steps' || !this.owns(node.step)) allNodes(this.#plan.steps[node.step]!.nodes, found);
    }
    return found;
  }

  /** The states and sinks among `nodesBelow`. */
  namesBelow(nodes: readonly Node[], through?: 'steps' | 'lookups'): string[] {
    const ends = this.nodesBelow(nodes, through).filter(
      (node) => node.kind !== 'shuffle' || this.owns(node.step),
    );
    return [...new Set(ends.flatMap((node) => this.#nameAt(node) ?? []))];
  }

  /** Every state and sink. */
  get ends(): string[] {
    return [...new Set([...this.#plan.steps, ...this.#plan.sinks].map(({ name }) => name))];
  }

  get links(): Link[] {
    const { sources, steps } = this.#plan;
    return [...sources, ...steps.filter((_, step) => this.owns(step))].flatMap(({ name, nodes }) =>
      this.namesBelow(nodes, 'lookups').map((to): Link => [name, to]),
    );
  }

  /** The shuffles that feed a step, and those that feed the steps before them. */
  feedersOf(step: number, port: number): Place[] {
    const into = (to: number): Place[] =>
      this.places.filter(({ node }) => node.kind === 'shuffle' && node.step === to);
    const found = new Set(into(step).filter(({ node }) => node.kind === 'shuffle' && node.port === port));
    for (const place of found) for (const earlier of into(place.step)) found.add(earlier);
    return [...found];
  }

  /** A lookup ends in its table's name too, but is no way into it. */
  #kindOf(node: Node): string {
    return node.kind === 'shuffle' && !this.owns(node.step) ? 'lookup' : node.kind;
  }

  #nameAt(node: Node): string | undefined {
    if (node.kind === 'sink') return node.name;
    return node.kind === 'shuffle' ? this.#plan.steps[node.step]!.name : undefined;
  }
}

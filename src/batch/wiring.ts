import { allNodes, type Node, type Plan, type ShuffleNode } from '../contracts/plan.ts';

export const COORDINATOR = 'coordinator';
export const COMMITTER = 'committer';
export const readerOf = (pinned: boolean | undefined): string => (pinned ? 'read-main' : 'read');
export const stateComponent = (name: string): string => `state:${name}`;
export const sinkComponent = (name: string): string => `sink:${name}`;

const TIMED_BYTES = 512;
const RANGED_BYTES = 128;

/** What follows from a plan: who sends to whom, and where time flows. */
export class Wiring {
  readonly plan: Plan;
  readonly nodes: readonly Node[];
  readonly shuffles: readonly ShuffleNode[];
  /** The components that hold source tasks, and those that hold keyed tasks. */
  readonly readers: readonly string[];
  readonly states: readonly string[];
  /** For each step, one component for each stream of chunks that it takes. */
  readonly senders: readonly (readonly string[])[];
  /** States whose watermark follows the clock. Its moving alone is no reason to commit. */
  readonly clockDriven: ReadonlySet<string>;
  readonly hasIdleness: boolean;
  /** Whether the passing of time alone can give a batch work. */
  readonly usesClock: boolean;
  readonly #downstream = new Map<Node, string[]>();

  constructor(plan: Plan) {
    this.plan = plan;
    this.nodes = allNodes([...plan.sources, ...plan.steps].flatMap(({ nodes }) => nodes));
    this.shuffles = this.nodes.filter((node) => node.kind === 'shuffle');
    this.readers = [...new Set(plan.sources.map(({ source }) => readerOf(source.pinned)))];
    this.states = [...new Set(plan.steps.map(({ name }) => stateComponent(name)))];
    const groups = [
      ...this.readers.map((component) => ({
        component,
        nodes: plan.sources.flatMap((s) => (readerOf(s.source.pinned) === component ? s.nodes : [])),
      })),
      ...plan.steps.map(({ name, nodes }) => ({ component: stateComponent(name), nodes })),
    ];
    this.senders = plan.steps.map((_, step) =>
      groups
        .filter(({ nodes }) => allNodes(nodes).some((node) => node.kind === 'shuffle' && node.step === step))
        .map(({ component }) => component),
    );
    const clocks = this.nodes.filter((node) => node.kind === 'processingTime');
    this.clockDriven = new Set(clocks.flatMap((node) => this.statesUnder(node)));
    this.hasIdleness = this.nodes.some((node) => node.kind === 'eventTime' && node.idleAfterMs !== undefined);
    this.usesClock =
      this.hasIdleness ||
      clocks.length > 0 ||
      plan.steps.some((step) => step.operator.clocks?.includes('wall'));
  }

  /** Whether a step has a watermark of its own. Any other passes its input's on. */
  keepsWatermark(step: number): boolean {
    const { operator } = this.plan.steps[step]!;
    return operator.timed === true || (operator.clocks?.length ?? 0) > 0;
  }

  /** Roughly what one input costs a step until the commit, beyond a plain entry. Batches are sized by it. */
  extraBytes(step: number): number {
    const { clocks, ranged, fanOut = 1 } = this.plan.steps[step]!.operator;
    return fanOut * ((clocks?.length ? TIMED_BYTES : 0) + (ranged ? RANGED_BYTES : 0));
  }

  /** The states, however far downstream, whose watermarks go by the time that this node gives. */
  statesUnder(node: Extract<Node, { next: unknown }>): string[] {
    let names = this.#downstream.get(node);
    if (!names) {
      const steps = new Set<number>();
      const visit = (child: Node): void => {
        if (child.kind === 'shuffle' && !steps.has(child.step)) {
          steps.add(child.step);
          this.plan.steps[child.step]!.nodes.forEach(visit);
        } else if ('next' in child && child.kind !== 'eventTime' && child.kind !== 'processingTime') {
          child.next.forEach(visit);
        }
      };
      node.next.forEach(visit);
      names = [...steps]
        .filter((step) => this.keepsWatermark(step))
        .map((step) => this.plan.steps[step]!.name);
      this.#downstream.set(node, names);
    }
    return names;
  }
}

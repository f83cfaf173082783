import { allNodes, type Node, type Plan, type ShuffleNode } from '../contracts/plan.ts';
import type { NodeRetry } from '../contracts/retry.ts';
import { Outline } from './outline.ts';
import { timedSourcesOf, type TimedSource } from './timed-sources.ts';
import { wayOf } from './ways.ts';

const leafOf = (node: Node): Node => ('next' in node && node.next[0] ? leafOf(node.next[0]) : node);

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
  /** States whose watermark `advanceAfter` may move. A move that is not committed is taken back, and made again. */
  readonly advancing: ReadonlySet<string>;
  readonly timedSources: ReadonlyMap<string, TimedSource>;
  /** The components whose tasks tell the unpinned source tasks how far they are in event time. */
  readonly frontReaders: readonly string[];
  readonly hasIdleness: boolean;
  /** Whether the passing of time alone can give a batch work. */
  readonly usesClock: boolean;
  readonly #downstream = new Map<Node, string[]>();
  readonly #retries = new Map<Node, Omit<NodeRetry, 'time'>>();
  readonly #needsOrder = new Map<number, boolean>();
  #outline: Outline | undefined;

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
    const byClock = this.nodes.filter((node) => node.kind === 'processingTime');
    this.clockDriven = new Set(byClock.flatMap((node) => this.statesUnder(node)));
    const advancing = this.nodes.flatMap((node) =>
      node.kind === 'eventTime' && node.advanceAfterMs !== undefined ? node : [],
    );
    this.advancing = new Set(advancing.flatMap((node) => this.statesUnder(node)));
    this.timedSources = timedSourcesOf(plan, (node) => this.statesUnder(node));
    const timedReaders = new Set([...this.timedSources.values()].map(({ isPinned }) => readerOf(isPinned)));
    this.frontReaders = timedReaders.has(readerOf(false)) ? [...timedReaders] : [];
    this.hasIdleness = this.nodes.some((node) => node.kind === 'eventTime' && node.idleAfterMs !== undefined);
    this.usesClock =
      this.hasIdleness ||
      advancing.length > 0 ||
      byClock.length > 0 ||
      plan.steps.some((step) => step.operator.clocks?.includes('wall'));
  }

  get outline(): Outline {
    return (this.#outline ??= new Outline(this.plan));
  }

  /** Where a letter of this node re-enters. */
  retryAt(node: Node, time: number): NodeRetry {
    let retry = this.#retries.get(node);
    if (!retry) {
      const way = wayOf(
        this.outline,
        this.outline.places.find((place) => place.node === node)!,
      );
      this.#retries.set(node, (retry = { at: 'node', node: node.id, leaf: leafOf(node).id, way }));
    }
    return { ...retry, time };
  }

  /** Whether the order of a step's input shows: in its results, in a later step's, or in a sink. */
  needsOrder(step: number): boolean {
    let needs = this.#needsOrder.get(step);
    if (needs === undefined) {
      const { byArrival = false, passes } = this.plan.steps[step]!.operator;
      this.#needsOrder.set(step, (needs = byArrival || (passes === 'arrival' && this.showsOrder(step))));
    }
    return needs;
  }

  /** Whether the order of a step's output shows. */
  showsOrder(step: number): boolean {
    return allNodes(this.plan.steps[step]!.nodes).some(
      (node) => node.kind === 'sink' || (node.kind === 'shuffle' && this.needsOrder(node.step)),
    );
  }

  /**
   * Whether a state must stay in one task. Tasks release waiting rows each at its own pace, so across batches only
   * one can keep them in order for a later step whose results depend on it.
   */
  isSerial(name: string): boolean {
    const dependsOnOrder = (step: number): boolean =>
      allNodes(this.plan.steps[step]!.nodes).some((node) => {
        if (node.kind !== 'shuffle') return false;
        const { byArrival = false, passes } = this.plan.steps[node.step]!.operator;
        return byArrival || (passes === 'arrival' && dependsOnOrder(node.step));
      });
    const owner = this.plan.steps.findIndex((step) => step.name === name);
    return this.plan.steps[owner]!.operator.passes === 'time' && dependsOnOrder(owner);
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

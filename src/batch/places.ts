// The parts of a plan in which a thread can be seen to be. Every thread numbers them alike.
import { allNodes, picksField, type Node, type Plan, type Step } from '../contracts/plan.ts';
import { shapeInWords } from '../contracts/stored.ts';
import { readerOf, stateComponent } from './wiring.ts';

type UserFunction = (...args: never[]) => unknown;

export interface Place {
  readonly component: string;
  readonly name: string;
  /** The user's function, or what a keyed step keeps, in words. */
  readonly code: UserFunction | string;
}

export const placeName = ({ partOf, label }: Step): string => partOf ?? label;

export class Places {
  static readonly #ofPlan = new WeakMap<Plan, Places>();
  /** Place 1 is the first. */
  readonly all: Place[] = [];
  readonly #numbers = new Map<string, number>();

  private constructor({ sources, steps }: Plan) {
    const addStep = (component: string, step: Step): void =>
      this.#add({ component, name: placeName(step), code: shapeInWords(step.operator.shape) });
    const addNodes = (component: string, nodes: readonly Node[]): void => {
      for (const node of allNodes(nodes)) {
        const code = functionOf(node);
        // One that only picks a field cannot be slow, and marking it would cost more than calling it.
        if (code && !picksField(code)) this.#add({ component, name: node.id, code });
        // Its aggregator begins the work on the sender's side.
        if (node.kind === 'shuffle' && steps[node.step]!.operator.fold) addStep(component, steps[node.step]!);
      }
    };
    for (const { source, nodes } of sources) addNodes(readerOf(source.pinned), nodes);
    for (const step of steps) {
      addStep(stateComponent(step.name), step);
      addNodes(stateComponent(step.name), step.nodes);
    }
  }

  static of(plan: Plan): Places {
    if (!this.#ofPlan.has(plan)) this.#ofPlan.set(plan, new Places(plan));
    return this.#ofPlan.get(plan)!;
  }

  /** 0 for what is no place. */
  numberOf(component: string, name: string): number {
    return this.#numbers.get(`${component}\n${name}`) ?? 0;
  }

  #add(place: Place): void {
    const { component, name } = place;
    if (!this.numberOf(component, name)) this.#numbers.set(`${component}\n${name}`, this.all.push(place));
  }
}

function functionOf(node: Node): UserFunction | undefined {
  if ('fn' in node && node.fn) return node.fn;
  return 'take' in node ? node.take : 'key' in node ? node.key : undefined;
}

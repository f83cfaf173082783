import type { Keyed, OperatorTask } from '../contracts/operator.ts';
import type { Plan, Step } from '../contracts/plan.ts';

/** Stands around one call of an operator. It makes the call through `call`, with parts of `keyed` replaced. */
type Watcher = (
  index: number,
  step: Step,
  keyed: Keyed,
  call: (replaced: Partial<Keyed>) => void,
  argument: unknown,
) => void;

/** The same plan, with a watcher around each `onRow` and `onTimer`. It sees no emit in encoded form. */
export function watchOperators(plan: Plan, watcher: Watcher): Plan {
  const steps = plan.steps.map((step, index) => {
    const create = (): OperatorTask => {
      const task = step.operator.create();
      const watched =
        <T>(method: (argument: T, keyed: Keyed) => void) =>
        (argument: T, keyed: Keyed): void =>
          watcher(
            index,
            step,
            keyed,
            (parts) => method.call(task, argument, overlay(keyed, { ...parts, onlySinks: false })),
            argument,
          );
      return overlay(task, {
        onRow: watched(task.onRow),
        ...(task.onTimer && { onTimer: watched(task.onTimer) }),
      });
    };
    return { ...step, operator: overlay(step.operator, { create }) };
  });
  return { ...plan, steps };
}

/** Unlike a spread, this keeps a class's methods and private fields working. */
export function overlay<T extends object>(base: T, parts: Partial<T>): T {
  return new Proxy(base, {
    get(_, name) {
      if (Object.hasOwn(parts, name)) return Reflect.get(parts, name);
      const member: unknown = Reflect.get(base, name);
      return typeof member === 'function' ? (member.bind(base) as unknown) : member;
    },
  });
}

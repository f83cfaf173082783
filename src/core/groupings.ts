import type { Random } from '../base/clock.ts';
import { preview, refuse } from '../base/errors.ts';
import { hashText } from '../base/key.ts';
import { isBytes, isDate, isMap, isSet } from '../base/realm.ts';
import type { Grouping, TaskContext, Values } from './topology.ts';

/** The receivers of one tuple among one subscriber's tasks. `task` is the sender's choice on a direct stream. */
export type Chooser = (values: Values, task: number | undefined) => readonly number[];

interface Sender {
  readonly context: TaskContext;
  readonly random: Random;
  isLocal(task: number): boolean;
}

/** One sending task's chooser for a subscriber with these sorted task ids. */
export function createChooser(grouping: Grouping, targets: readonly number[], sender: Sender): Chooser {
  // Made once, so that choosing allocates nothing.
  const singles = targets.map((task) => Object.freeze([task]));
  switch (grouping.kind) {
    case 'all':
      return () => targets;
    case 'global':
      return () => singles[0]!;
    case 'none':
      return () => singles[Math.floor(sender.random() * singles.length)]!;
    case 'shuffle':
      return cycle(singles, sender.random);
    case 'localOrShuffle': {
      const local = singles.filter(([task]) => sender.isLocal(task!));
      return cycle(local.length > 0 ? local : singles, sender.random);
    }
    case 'direct':
      // A component's task ids are consecutive.
      return (_values, task) => singles[task! - targets[0]!] ?? [];
    case 'fields':
      return (values) => singles[hashFields(values, grouping.fields) % singles.length]!;
    case 'partialKey': {
      const sent = targets.map(() => 0);
      return (values) => {
        const hash = hashFields(values, grouping.fields);
        const first = hash % sent.length;
        const second = (first + 1 + (mix(hash, 1) % Math.max(1, sent.length - 1))) % sent.length;
        const chosen = sent[second]! < sent[first]! ? second : first;
        sent[chosen]!++;
        return singles[chosen]!;
      };
    }
    case 'custom': {
      const { context } = sender;
      const custom = grouping.create();
      custom.prepare?.(context, targets);
      return (values) => {
        const chosen = custom.chooseTasks(context.taskId, values);
        if (Array.isArray(chosen) && chosen.every((task: number) => targets.includes(task))) return chosen;
        refuse(
          'BAD_EMIT',
          `A custom grouping on "${context.componentId}" chose ${preview(chosen)}. ` +
            `Return a list of the subscriber's task ids, which are ${preview(targets)}.`,
        );
      };
    }
  }
}

function cycle(choices: readonly (readonly number[])[], random: Random): Chooser {
  const order = choices.map((choice) => ({ choice, rank: random() })).sort((a, b) => a.rank - b.rank);
  let next = 0;
  return () => order[(next = (next + 1) % order.length)]!.choice;
}

function mix(a: number, b: number): number {
  const hash = Math.imul(Math.imul(a, 31) + b, 0x9e3779b1);
  return (hash ^ (hash >>> 15)) & 0x3fffffff;
}

// A stateful bolt's keys stay with the task that this picked, so changing it strands saved state.
function hashFields(values: Values, fields: readonly string[]): number {
  let hash = 0;
  for (const field of fields) hash = mix(hash, hashValue(values[field], 0));
  return hash;
}

/** By content, and the same on every thread. The order of an object's fields plays no part. */
function hashValue(value: unknown, depth: number): number {
  if (typeof value === 'string') return hashText(value);
  if (typeof value !== 'object' || value === null) return hashText(String(value));
  if (isDate(value)) return hashText(String(value.getTime()));
  // Stopping early keeps equal values together, and ends on a circular one.
  if (depth >= 6) return 0;
  let hash = 0;
  if (Array.isArray(value) || isBytes(value)) {
    for (const item of value) hash = mix(hash, hashValue(item, depth + 1));
  } else {
    const items = isMap(value) || isSet(value) ? value : Object.entries(value);
    for (const item of items) hash ^= hashValue(item, depth + 1);
  }
  return hash;
}

// A `changes()` stores what it has told, and has no name. It is known by whom it has told, and among several by its table.
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { StateRecord } from '../../contracts/program.ts';
import { CHANGES } from '../../contracts/stored.ts';
import { tableInputsOf } from '../table-inputs.ts';
import { Wiring } from '../wiring.ts';
import { holdsEntries, type Deploy, type OwnedState } from './deploy.ts';

export const consumersOf = ({ outline, plan }: Wiring, step: number): string[] =>
  outline.namesBelow(plan.steps[step]!.nodes, 'lookups');

/** The plan with each `changes()` under the name that it is stored by. `records` are those of the states that stay. */
export function withStoredNames(plan: Plan, records: readonly StateRecord[]): Plan {
  const wiring = new Wiring(plan);
  const own = [...plan.steps.keys()].filter((step) => plan.steps[step]!.operator.shape.kind === CHANGES);
  /** Whether no other `changes()` is or was merged into it, so that its table may be another than before. */
  const hasOneFeed = (consumer: string): boolean =>
    own.filter((step) => consumersOf(wiring, step).includes(consumer)).length === 1 &&
    records.filter((record) => record.consumers?.includes(consumer)).length === 1;
  const pairs = own.flatMap((step) => {
    const { name, partOf } = plan.steps[step]!;
    const [consumers, code] = [consumersOf(wiring, step), JSON.stringify(tableInputsOf(wiring, name))];
    return records.flatMap((record) => {
      const shared = record.consumers?.filter((one) => consumers.includes(one)) ?? [];
      const rank =
        4 * shared.length +
        2 * Number(JSON.stringify(record.inputs) === code) +
        Number(record.planned === name);
      const fits =
        record.partOf === partOf
          ? shared.length > 0 || (record.consumers?.length === 0 && consumers.length === 0)
          : shared.length > 0 && shared.every(hasOneFeed);
      return fits ? { step, name: record.name, rank } : [];
    });
  });
  const names = new Map<number, string>();
  const isTaken = (name: string): boolean => [...names.values()].includes(name);
  for (const { step, name } of pairs.sort((a, b) => b.rank - a.rank)) {
    if (!names.has(step) && !isTaken(name)) names.set(step, name);
  }
  for (const step of own.filter((one) => !names.has(one))) {
    const isFree = (name: string): boolean =>
      !isTaken(name) &&
      !records.some((record) => record.name === name) &&
      !plan.steps.some((other, i) => other.name === name && !own.includes(i));
    let { name } = plan.steps[step]!;
    for (let n = 2; !isFree(name); n++) name = `${plan.steps[step]!.partOf}~changes${n}`;
    names.set(step, name);
  }
  return { ...plan, steps: plan.steps.map((step, i) => ({ ...step, name: names.get(i) ?? step.name })) };
}

/** Refuses a `changes()` whose stream would not add up to its table for one of those that get it. */
export async function checkConsumers(deploy: Deploy, { name, step }: OwnedState): Promise<void> {
  const { wiring, head, kept, rebuilt, store } = deploy;
  const table = wiring.plan.steps[step]!.partOf!;
  const records = (head.progress.program?.states ?? []).filter(
    (record) => record.consumers && kept.has(record.name),
  );
  const own = records.find((record) => record.name === name);
  const feedsNow = (record: StateRecord, consumer: string): boolean =>
    deploy.states.some(
      (state) => state.name === record.name && consumersOf(wiring, state.step).includes(consumer),
    );
  for (const consumer of consumersOf(wiring, step)) {
    if (rebuilt.includes(consumer) || (own?.consumers!.includes(consumer) && kept.has(consumer))) continue;
    const hasLeft = (record: StateRecord): boolean =>
      record.formerConsumers!.includes(consumer) ||
      (record.consumers!.includes(consumer) && !feedsNow(record, consumer));
    const left = kept.has(consumer) && records.find(hasLeft);
    if (left) {
      refuse(
        'STATE_SHAPE_CHANGED',
        `Cannot resume: "${consumer}" has had the rows of "${left.partOf}" from another changes(), which it shared with other ` +
          `steps or merged with others. Give it a changes() of its own and run with ${option({ reset: [consumer] })}: it then starts again ` +
          'with an insert for each row.',
      );
    }
    if (own && (await holdsEntries(store, name))) {
      refuse(
        'STATE_SHAPE_CHANGED',
        `Cannot resume: "${consumer}" would miss the rows that "${table}" has already, as it shares a changes() with ` +
          `steps that have had them. Give it a changes() of its own: it then starts with an insert for each row.`,
      );
    }
  }
}

/** Whom a `changes()` tells now, and whom it has told. `consumers` is missing where the program no longer has it. */
export function audienceOf(
  { kept }: Deploy,
  before: StateRecord | undefined,
  consumers: readonly string[] = before!.consumers!.filter((name) => kept.has(name)),
): Pick<StateRecord, 'consumers' | 'formerConsumers'> {
  const told = [...(before?.consumers ?? []), ...(before?.formerConsumers ?? [])];
  return { consumers, formerConsumers: told.filter((name) => kept.has(name) && !consumers.includes(name)) };
}

// A table operator that is new, reset or rewired is computed from the tables that it follows.
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { StateRecord, TableInput } from '../../contracts/program.ts';
import type { Declared } from '../../contracts/store.ts';
import { CHANGES, isArchive, PART } from '../../contracts/stored.ts';
import { tableInputsOf } from '../table-inputs.ts';
import { Wiring } from '../wiring.ts';
import { archiveResets } from './archives.ts';
import { audienceOf, consumersOf } from './changes-names.ts';
import { recordOf, type Deploy, type OwnedState } from './deploy.ts';
import { checkRefill } from './forgotten.ts';
import { rebuildFlag } from './rebuild-scope.ts';

const isToldOfChanges = (wiring: Wiring, name: string): boolean =>
  wiring.plan.steps.some(
    ({ operator }, step) => operator.shape.kind === CHANGES && consumersOf(wiring, step).includes(name),
  );

/** All that must go when some names are reset, or an aggregate over a table has other fields than it had. */
export function resetsOf(
  plan: Plan,
  given: readonly string[],
  saved: ReadonlyMap<string, Declared>,
  records: readonly StateRecord[],
): string[] {
  const wiring = new Wiring(plan);
  const fieldsOf = ({ fields = {} }: Pick<Declared, 'fields'>): string =>
    JSON.stringify(Object.keys(fields).sort());
  const refielded = plan.steps.filter(({ name, operator: { shape } }) => {
    const before = saved.get(name);
    const isAlike = before?.kind === shape.kind && before.detail === shape.detail;
    return isAlike && fieldsOf(before) !== fieldsOf(shape) && tableInputsOf(wiring, name).length > 0;
  });
  for (const { name, consumers = [] } of records.filter((record) => given.includes(record.name))) {
    const told = consumers.filter((one) => !given.includes(one) && isToldOfChanges(wiring, one));
    if (told.length === 0) continue;
    const instead = option({ reset: told });
    refuse(
      'USAGE',
      `Resetting "${name}" would give "${told[0]}" every row a second time. Use ${instead}, which resets both.`,
    );
  }
  const parts = records.filter(({ name }) => saved.get(name)?.kind === PART && !isArchive(saved.get(name)!));
  const owners = parts.flatMap(({ name, partOf }) => (given.includes(name) ? partOf! : []));
  const named = [...given, ...owners, ...refielded.map(({ name }) => name)];
  const serving = records.filter(
    (record) =>
      (parts.includes(record) && named.includes(record.partOf!)) ||
      (record.consumers?.length && record.consumers.every((name) => named.includes(name))),
  );
  return [...new Set([...named, ...serving.map(({ name }) => name), ...archiveResets(plan, given, saved)])];
}

/** What the record of a state says of tables. `planned` is its name before `withStoredNames`. */
export function tableRecordOf(deploy: Deploy, { name, step, operator }: OwnedState): Partial<StateRecord> {
  const { wiring, planned } = deploy;
  const { partOf } = wiring.plan.steps[step]!;
  const inputs = tableInputsOf(wiring, name);
  return {
    ...(partOf !== undefined && { partOf }),
    ...(inputs.length > 0 && { inputs }),
    ...(operator.shape.kind === CHANGES && {
      planned: planned.steps[step]!.name,
      ...audienceOf(deploy, recordOf(deploy, name), consumersOf(wiring, step)),
    }),
  };
}

const textOf = (inputs: readonly TableInput[] = [], withCode = false): string =>
  JSON.stringify(inputs.map(({ table, steps }) => [table, withCode ? steps : steps.map(([kind]) => kind)]));

export function refillsOf(deploy: Deploy, records: readonly StateRecord[], notices: string[]): string[] {
  const { head, kept, rebuilt } = deploy;
  if (head.txid === 0) return [];
  const { refills: pending = [] } = head.progress;
  return records.flatMap((record) => {
    const { name, used, inputs, partOf } = record;
    if (!used || !inputs || rebuilt.includes(name)) return [];
    const before = recordOf(deploy, name);
    const tables = [...new Set(inputs.map(({ table }) => `"${table}"`))].join(' and ');
    const isInLine =
      before?.used &&
      textOf(before.inputs) === textOf(inputs) &&
      inputs.every(({ table }) => kept.has(table));
    if (!isInLine) {
      checkRefill(deploy, record);
      notices.push(
        partOf === undefined
          ? `"${name}" is computed from ${tables}, in one commit.`
          : `A changes() of ${tables} starts with ${before ? 'the difference from what it last gave' : 'an insert for each row. It deletes nothing that its target has from before'}.`,
      );
    } else if (textOf(before.inputs, true) !== textOf(inputs, true)) {
      notices.push(
        `A function on the way into ${partOf === undefined ? `"${name}"` : `a changes() of ${tables}`} has changed. It applies ` +
          `to each key at that key's next change${partOf === undefined ? `; ${rebuildFlag(head.progress, name)} applies it to all` : ''}.`,
      );
    }
    return isInLine && !pending.includes(name) ? [] : name;
  });
}

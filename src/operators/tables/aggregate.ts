// A table's `groupBy().aggregate`. One part knows each input key's group and share, and the other adds up the shares.
import { decode } from '../../base/codec.ts';
import { encodeKey } from '../../base/key.ts';
import type { Input, OperatorTask, Reads } from '../../contracts/operator.ts';
import type { Maybe } from '../../contracts/plan.ts';
import { notPromise } from '../checks.ts';
import { asciiJson } from '../subkeys.ts';
import { tallyOf, type Tally } from '../tally.ts';
import {
  heldBy,
  hold,
  isSame,
  namedTable,
  partOperator,
  sendTo,
  wantEntry,
  type Part,
  type Take,
} from './parts.ts';

/** Stored for each input key. */
type Share = [group: unknown, lifted: unknown];
/** Stored for each group. */
type Entry = [rows: number, accumulator: unknown];
/** The input's encoded `key` goes along where adding may throw. */
type Change = { key?: string } & ({ add: unknown } | { subtract: unknown });

/** Stored: the lifted value of an input key that could not be added, and so must not be taken back. */
const failedOf = (key: string): string => `x${asciiJson(key)}`;

export function aggregateTable(
  name: string,
  groupOf: (value: never, key: never) => unknown,
  aggregator: unknown,
): Part[] {
  const tally = tallyOf(aggregator, name);
  const take: Take = (value, key) => {
    const group = notPromise(groupOf(value as never, key as never), 'The function of groupBy');
    return [[decode(encodeKey(group)), tally.lift(value)] satisfies Share];
  };
  const shares: OperatorTask = {
    needs: wantEntry,
    onRow({ value }, keyed) {
      const [before, after] = [heldBy<Share>(keyed), value as Maybe<Share>];
      if (isSame(before, after)) return;
      hold(keyed, after);
      if (keyed.forgets) return;
      const key = tally.callsUser && { key: keyed.key };
      if (before[0]) sendTo(before[0][0], { ...key, subtract: before[0][1] }, keyed);
      if (after[0]) sendTo(after[0][0], { ...key, add: after[0][1] }, keyed);
    },
  };
  const { type: detail, fields, ranged } = tally;
  const shape = { kind: 'table aggregate', detail, ...(fields && { fields }) };
  const result = namedTable(shape, groups(tally), (entry) => tally.result((entry as Entry)[1]));
  return [
    {
      role: 'rows',
      operator: partOperator('groups and shares', shares),
      inputs: [{ table: 0, take, fn: groupOf }],
    },
    { operator: { ...result, takesChanges: true, ranged }, inputs: [{ part: 0 }] },
  ];
}

function groups(tally: Tally): OperatorTask {
  /** The subkey that says whether the value has failed, where that matters. */
  function markOf({ value, retries }: Input): string | undefined {
    const change = value as Change;
    return retries ?? ('subtract' in change && change.key !== undefined ? failedOf(change.key) : undefined);
  }

  function effectOf(input: Input, reads: Reads): { lifted: unknown; sign: 1 | -1 } | undefined {
    const mark = markOf(input);
    const failed = mark === undefined ? undefined : (reads.get(mark) as [unknown] | undefined);
    if (input.retries !== undefined) return failed && { lifted: failed[0], sign: 1 };
    const change = input.value as Change;
    return 'add' in change
      ? { lifted: change.add, sign: 1 }
      : failed
        ? undefined
        : { lifted: change.subtract, sign: -1 };
  }

  return {
    needs(input, needs) {
      const mark = markOf(input);
      const hasMark = mark === undefined || needs.want(mark);
      if (!needs.want('') || !hasMark || !tally.hasSubkeys) return;
      const effect = effectOf(input, needs);
      if (effect) tally.needs((needs.get('') as Entry | undefined)?.[1], effect.lifted, effect.sign, needs);
    },
    onRow(input, keyed) {
      const effect = effectOf(input, keyed);
      if (!effect || input.retries !== undefined) keyed.set(markOf(input)!, undefined);
      if (!effect) return;
      const [rows = 0, before] = (keyed.get('') as Entry | undefined) ?? [];
      const accumulator = tally.apply(before, effect.lifted, effect.sign, keyed);
      keyed.set('', rows + effect.sign > 0 ? ([rows + effect.sign, accumulator] satisfies Entry) : undefined);
    },
    setAside({ value, retries }, keyed) {
      if (retries !== undefined) return retries;
      const change = value as Change;
      if (!('add' in change) || change.key === undefined) return false;
      keyed.set(failedOf(change.key), [change.add]);
      return failedOf(change.key);
    },
  };
}

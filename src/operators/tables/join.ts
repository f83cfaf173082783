// A join of two tables, by key or many to one. Its last part only keeps the result, and so nets it by the left key.
import { decode } from '../../base/codec.ts';
import { refuse } from '../../base/errors.ts';
import { encodeKey } from '../../base/key.ts';
import type { Input, Keyed, Operator, OperatorTask, Reads } from '../../contracts/operator.ts';
import type { Maybe } from '../../contracts/plan.ts';
import { checkChoice, checkOptions, checkSyncFunction, notPromise } from '../checks.ts';
import type { JoinType } from '../join/join.ts';
import { asciiJson } from '../subkeys.ts';
import {
  asItIs,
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

export interface TableJoinOptions {
  on?: (value: never, key: never) => unknown;
  type?: JoinType;
}

export function joinTables(name: string, options: TableJoinOptions = {}): Part[] {
  checkOptions(options, ['on', 'type'], `The join "${name}"`);
  const { on } = options;
  const type = checkChoice(options.type ?? 'inner', ['inner', 'left', 'outer'], `The type of "${name}"`);
  if (on === undefined) return byKey(type);
  checkSyncFunction(on, `The on of "${name}"`);
  if (type === 'outer') {
    refuse(
      'BAD_PLAN',
      `The join "${name}" cannot be 'outer' with on: its rows have the left key, which a right row without a partner ` +
        "lacks. Use 'inner' or 'left'.",
    );
  }
  return manyToOne(type, on);
}

function pairOf(type: JoinType, left: Maybe, right: Maybe): Maybe {
  const isKept =
    left.length > 0 ? right.length > 0 || type !== 'inner' : right.length > 0 && type === 'outer';
  return isKept
    ? [{ left: left.length > 0 ? left[0] : null, right: right.length > 0 ? right[0] : null }]
    : [];
}

function resultOf(detail: string): Operator {
  const task: OperatorTask = { needs() {}, onRow: ({ value }, keyed) => keyed.set('', (value as Maybe)[0]) };
  return { ...namedTable({ kind: 'table join', detail }, task), takesChanges: true };
}

/** Stored for each key. */
type Sides = [left: Maybe, right: Maybe];

function byKey(type: JoinType): Part[] {
  const sides: OperatorTask = {
    needs: wantEntry,
    onRow({ port, value }, keyed) {
      const held = (keyed.get('') as Sides | undefined) ?? [[], []];
      if (isSame(held[port]!, value as Maybe)) return;
      held[port] = value as Maybe;
      keyed.set('', held.some((side) => side.length > 0) ? held : undefined);
    },
  };
  const inputs = [0, 1].map((table) => ({ table, take: asItIs }));
  const take: Take = (held) => pairOf(type, ...(held as Sides));
  return [
    { role: 'sides', operator: partOperator('both sides', sides), inputs },
    { operator: resultOf(`${type} by key`), inputs: [{ part: 0, take }] },
  ];
}

/**
 * What a parent is told of a left row, by its encoded key. `final` says that the row has no other parent to go to, and
 * `isNew` that the result does not have it.
 */
type Move = { left: string; row: Maybe; final?: true; isNew?: true };

/** Stored: a parent's left rows, each a `Maybe` under this and its key. */
const CHILD = 'c';
const CHILDREN_END = 'd';
/** The most left rows that one call goes through. They are loaded together, and may be large. */
const CHILDREN_PER_CALL = 256;

function manyToOne(type: JoinType, on: NonNullable<TableJoinOptions['on']>): Part[] {
  const take: Take = (value, key) => {
    const parent = notPromise(on(value as never, key as never), 'The on of a join');
    return [[encodeKey(parent), value]];
  };
  return [
    { role: 'left', operator: partOperator('parents', lefts), inputs: [{ table: 0, take, fn: on }] },
    {
      role: 'right',
      // Rows that have left a parent must be gone before it tells the rest of its own change.
      operator: partOperator('left rows by parent', parents(type), {
        ranged: true,
        portsInTurn: 'by number',
      }),
      inputs: [{ part: 0 }, { table: 1, take: asItIs }],
    },
    { operator: resultOf(`${type}, many to one`), inputs: [{ part: 1 }] },
  ];
}

const NO_PARENT = encodeKey(null);

/** Stores each left row's encoded parent. Only one parent speaks for a row in a batch, so no two tasks race. */
const lefts: OperatorTask = {
  needs: wantEntry,
  onRow({ value }, keyed) {
    const before = keyed.get('') as string | undefined;
    const [after, row] = (value as Maybe<[parent: string, row: unknown]>)[0] ?? [];
    const tell = (parent: string, move: Omit<Move, 'left'>): void =>
      sendTo(decode(parent), { left: keyed.key, ...move }, keyed);
    if (after !== before) keyed.set('', after);
    if (after !== before && before !== undefined) tell(before, { row: [], ...(!after && { final: true }) });
    if (after !== undefined) tell(after, { row: [row], final: true, ...(!before && { isNew: true }) });
  },
};

function parents(type: JoinType): OperatorTask {
  const pageOf = ({ pageRows, resumeAt = CHILD }: Reads): [string, string, number] => [
    resumeAt,
    CHILDREN_END,
    Math.min(pageRows, CHILDREN_PER_CALL),
  ];
  const isNews = ({ value }: Input, reads: Reads): boolean =>
    reads.resumeAt !== undefined || !isSame(heldBy(reads), value as Maybe);

  function move({ left, row, final, isNew }: Move, keyed: Keyed): void {
    const isOrphan = keyed.key === NO_PARENT;
    if (!isOrphan) keyed.set(CHILD + asciiJson(left), row.length > 0 ? row : undefined);
    const pair = pairOf(type, row, isOrphan ? [] : heldBy(keyed));
    if (final && (pair.length > 0 || !isNew)) sendTo(decode(left), pair, keyed);
  }

  return {
    needs(input, needs) {
      if (needs.want('') && input.port === 1 && isNews(input, needs)) needs.wantRange(...pageOf(needs));
    },
    onRow(input, keyed) {
      if (input.port === 0) return move(input.value as Move, keyed);
      if (!isNews(input, keyed)) return;
      const right = input.value as Maybe;
      if (keyed.resumeAt === undefined) hold(keyed, right);
      if (keyed.forgets) return;
      const page = pageOf(keyed);
      const children = keyed.range(...page);
      for (const [subkey, left] of children)
        sendTo(decode(subkey.slice(CHILD.length)), pairOf(type, left as Maybe, right), keyed);
      if (children.length === page[2]) keyed.again(`${children.at(-1)![0]}\x01`);
    },
  };
}

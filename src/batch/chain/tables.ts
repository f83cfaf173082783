// The links that a table's rows pass. A value that throws is absent from there on, so its old one is taken back.
import { encode, Encoded } from '../../base/codec.ts';
import { encodeKey } from '../../base/key.ts';
import { snapshot } from '../../base/snapshot.ts';
import type { Maybe, ShuffleNode, TableNode, TableRow } from '../../contracts/plan.ts';
import { keyTypes } from '../key-types.ts';
import { NO_TIME } from '../protocol.ts';
import { ROW_BYTES } from './changes.ts';
import type { ChainContext, Push } from './context.ts';
import type { Outgoing } from './outgoing.ts';

const NONE = encode([]);

/** Calls the node's function, and `finish` on its result. */
function taker<T>(
  chain: ChainContext,
  node: TableNode | ShuffleNode,
  finish: (taken: Maybe) => T,
): (row: TableRow) => T | undefined {
  const { keepsRows } = chain.changes;
  const take = chain.marked(node.id, node.take!);
  return (row) => {
    if (!('value' in row)) return undefined;
    const before = keepsRows ? snapshot(row) : row;
    try {
      return finish(take(row.value, snapshot(row.key)));
    } catch (error) {
      return void chain.threw(error, node, before);
    }
  };
}

export function applyToTable(chain: ChainContext, node: TableNode, next: Push): Push {
  const take = taker(chain, node, (taken) => taken);
  return (row) => {
    const { key } = row as TableRow;
    const taken = take(row as TableRow);
    next(taken?.length ? { key, value: taken[0] } : { key });
  };
}

/**
 * Sends a table's rows, or the `TableRow`s that one step of a table operator makes for the next. A step that takes text
 * may be given its `Maybe` encoded.
 */
export function shuffleChanges(
  chain: ChainContext,
  node: ShuffleNode,
  index: number,
  outgoing: Outgoing,
): Push {
  const { changes, wiring } = chain;
  const rowBytes = 2 * ROW_BYTES + wiring.extraBytes(node.step);
  const seen = changes.keyTypesOf(wiring.plan.steps[node.step]!.name);
  const textOf = node.take ? taker(chain, node, encode) : ({ value }: TableRow) => encode(value);
  return (given) => {
    const row = given as TableRow | Encoded;
    const key = node.take ? chain.cursor.lane.key! : encodeKey((row as TableRow).key);
    const text = row instanceof Encoded ? row.text : (textOf(row) ?? NONE);
    if (!(row instanceof Encoded)) seen.types |= keyTypes(row.key);
    changes.budget.bytes += 2 * (key.length + text.length) + rowBytes;
    outgoing.addCombined(index, key, text, NO_TIME, NO_TIME);
  };
}

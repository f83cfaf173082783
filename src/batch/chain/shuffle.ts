import { encode, Encoded } from '../../base/codec.ts';
import { encodeKey } from '../../base/key.ts';
import { snapshot } from '../../base/snapshot.ts';
import type { Fold } from '../../contracts/operator.ts';
import type { ShuffleNode } from '../../contracts/plan.ts';
import { keyTypes } from '../key-types.ts';
import { placeName } from '../places.ts';
import { ROW_BYTES, tryEncode } from './changes.ts';
import { combined } from './combine.ts';
import type { Push, ChainContext } from './context.ts';
import type { Lane } from './cursor.ts';
import type { Outgoing } from './outgoing.ts';
import { shuffleChanges } from './tables.ts';

/** Sends a node's rows to their keyed tasks, combined first where the operator allows it. */
export function shuffle(chain: ChainContext, node: ShuffleNode, outgoing: Outgoing): Push {
  const step = chain.wiring.plan.steps[node.step]!;
  const { fold, takesChanges } = step.operator;
  const index = chain.wiring.shuffles.indexOf(node);
  if (takesChanges) return shuffleChanges(chain, node, index, outgoing);
  const push =
    fold?.combine && !chain.work.batch.rowByRow
      ? combined(chain, node, index, outgoing, fold)
      : oneByOne(chain, node, index, outgoing, fold);
  return fold ? chain.marked(placeName(step), push) : push;
}

function oneByOne(
  chain: ChainContext,
  node: ShuffleNode,
  index: number,
  outgoing: Outgoing,
  fold?: Fold,
): Push {
  const { cursor, changes } = chain;
  const rowBytes = 3 * ROW_BYTES + chain.wiring.extraBytes(node.step);
  const { keepsRows } = changes;
  // A fold leaves the row behind, unless the batch goes row by row. Without one, the key's function may have changed it.
  const sendsRow = fold ? chain.work.batch.rowByRow : keepsRows;
  const seen = changes.keyTypesOf(chain.wiring.plan.steps[node.step]!.name);
  const keyOf = chain.marked(node.id, node.key);
  let lane: Lane | undefined;
  let offset = 0;
  let sibling = 0;
  return (row) => {
    sibling = cursor.lane === lane && cursor.offset === offset ? sibling + 1 : 0;
    ({ lane, offset } = cursor);
    const text = sendsRow ? tryEncode(row) : undefined;
    const before = keepsRows ? snapshot(row) : row;
    let key, value;
    try {
      const given = keyOf(row);
      key = encodeKey(fold?.key ? fold.key(given) : given);
      seen.types |= keyTypes(given);
      const lifted = fold ? fold.lift(row, cursor.time, given) : row;
      const packed = fold?.pack ? fold.pack(lifted) : lifted;
      value = packed instanceof Encoded ? packed.text : encode(packed);
    } catch (error) {
      return chain.threw(error, node, before);
    }
    const sent = !fold && text === value ? null : text;
    changes.budget.bytes += key.length + 2 * (value.length + (sent?.length ?? 0)) + rowBytes;
    outgoing.addRow(index, key, value, cursor, sibling, sent);
  };
}

// The stateless operators. Each catches only its own function's throw, never one from further on.
import { preview, refuse } from '../../base/errors.ts';
import { isNativePromise } from '../../base/realm.ts';
import { snapshot } from '../../base/snapshot.ts';
import type { FunctionNode } from '../../contracts/plan.ts';
import type { Push, ChainContext } from './context.ts';

/** An unawaited promise would count as a row, or as true. */
function syncResult(result: unknown, node: FunctionNode): unknown {
  if (!isNativePromise(result)) return result;
  result.catch(() => {});
  refuse('BAD_RESULT', `${node.kind} returned a promise. For async work, use mapAsync.`);
}

function rowsOf(result: unknown, node: FunctionNode): readonly unknown[] {
  if (Array.isArray(result)) return result;
  syncResult(result, node);
  // A generator is run to its end first, so that a throw midway has emitted nothing.
  if (typeof result === 'object' && result !== null && Symbol.iterator in result) {
    return [...(result as Iterable<unknown>)];
  }
  refuse('BAD_RESULT', `flatMap returned ${preview(result)}. Return an array, or [] for no rows.`);
}

export function applyFunction(chain: ChainContext, node: FunctionNode, next: Push): Push {
  const fn = chain.marked(node.id, node.fn);
  const { keepsRows } = chain.changes;
  switch (node.kind) {
    case 'map':
      return (row) => {
        const before = keepsRows ? snapshot(row) : row;
        let result;
        try {
          result = syncResult(fn(row), node);
        } catch (error) {
          return chain.threw(error, node, before);
        }
        next(result);
      };
    case 'filter':
    case 'peek': {
      const keepsAll = node.kind === 'peek';
      return (row) => {
        const before = keepsRows ? snapshot(row) : row;
        let keep;
        try {
          keep = syncResult(fn(row), node);
        } catch (error) {
          return chain.threw(error, node, before);
        }
        if (keep || keepsAll) next(row);
      };
    }
    case 'flatMap':
      return (row) => {
        const before = keepsRows ? snapshot(row) : row;
        let rows;
        try {
          rows = rowsOf(fn(row), node);
        } catch (error) {
          return chain.threw(error, node, before);
        }
        for (let i = 0; i < rows.length; i++) next(rows[i]);
      };
  }
}

// Brings a table operator into line with its tables, in one batch: they send it every row, and it takes back the keys
// that it holds and was not sent.
import type { Node, ShuffleNode } from '../../contracts/plan.ts';
import { storedName } from '../../contracts/program.ts';
import type { StateRow } from '../../contracts/store.ts';
import type { Chain } from '../chain/chain.ts';
import { entranceOf } from '../table-inputs.ts';
import { madeRows } from './chunk-reader.ts';
import type { StepRun } from './step-run.ts';

/** Those of the nodes by which this batch refills an operator. */
export function refilledBy({ wiring, work }: Chain, nodes: readonly Node[]): ShuffleNode[] {
  const { mode, progress } = work.batch;
  if (mode.kind !== 'refill') return [];
  return nodes.flatMap((node) => {
    const name = node.kind === 'shuffle' ? entranceOf(wiring, node) : undefined;
    return name !== undefined && progress.refills!.includes(storedName(progress.program, name))
      ? (node as ShuffleNode)
      : [];
  });
}

/** This task's share of what the state showed before the batch. No read stays open between two pages. */
export async function* ownRows(run: StepRun, keysOnly: boolean): AsyncIterable<StateRow[]> {
  const { store, settings } = run.chain.work.env;
  for (let from: string | undefined; ;) {
    const rows: StateRow[] = [];
    const limit = settings.chunkRowsMax + 1;
    for await (const page of store.query(run.state.name, { from: from ?? '', limit, keysOnly })) {
      for (const row of page) if (row.key !== from) rows.push(row);
      if (rows.length > 0) break;
    }
    if (rows.length === 0) return;
    from = rows.at(-1)!.key;
    yield rows.filter(({ key }) => run.owns(key));
    await run.pause();
  }
}

/** Starts to note the keys that a step is sent. The function that it gives then takes back all others. */
export function beginRefill(run: StepRun): () => Promise<void> {
  const { chain } = run;
  const inputs = chain.wiring.shuffles.filter(({ step }) => step === chain.step);
  const sent = new Map(refilledBy(chain, inputs).map((node) => [node, run.newKeySet()]));
  if (sent.size === 0) return async () => {};
  run.onRow = (node, key) => sent.get(node)?.add(key);
  return async () => {
    run.onRow = undefined;
    for await (const rows of ownRows(run, true)) {
      for (const [node, keys] of sent) {
        const gone = rows.flatMap(({ key }) => (keys.has(key) ? [] : key));
        await run.applyRows(madeRows(node, gone, []));
      }
    }
  };
}

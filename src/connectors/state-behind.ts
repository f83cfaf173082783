import { refuse } from '../base/errors.ts';
import { option } from '../base/spelling.ts';
import type { SinkContext } from '../contracts/sink.ts';

/**
 * For a sink's `open`, with the txid that its target holds for `context.lineage`. State that was put back from a
 * backup, or lost commits in a failover, gives those txids to other rows, which the target would skip as seen.
 */
export async function refuseStateBehind(
  context: Pick<SinkContext<unknown>, 'name' | 'committedTxid'>,
  targetTxid: number,
): Promise<void> {
  const txid = await context.committedTxid();
  if (targetTxid <= txid) return;
  refuse(
    'STATE_BEHIND',
    `The target of the sink "${context.name}" holds rows up to txid ${targetTxid}, but the state ends at txid ` +
      `${txid}: it has lost commits, or is an older copy. Bring the newer state back. Or take a savepoint and run ` +
      `with ${option('from')} and ${option({ overwrite: true })}, which writes the rows after txid ${txid} again.`,
  );
}

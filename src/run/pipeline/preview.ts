// What a run would do with a state, found without changing anything.
import { randomUUID } from 'node:crypto';
import { isLeisterError } from '../../base/errors.ts';
import { unflushedSinks } from '../../batch/deploy/unflushed.ts';
import type { StoreReader } from '../../contracts/store.ts';
import { redactUrl } from '../../io/redact.ts';
import { openReader, savepointPath } from '../../stores/open-store.ts';
import { stateExists } from '../../stores/rules.ts';
import { openSavepointReader } from '../../stores/sqlite/open.ts';
import { openSqliteStore } from '../../stores/sqlite/store.ts';
import { closeSources } from './load-pipeline.ts';
import { restoreWarnings } from './lost-rows.ts';
import { proveRun } from './prove.ts';
import { noticeOddities, type Setup } from './setup.ts';

/** A run would wait for a server without limit, but someone is waiting for this answer. */
const WAIT_MS = 5000;

export interface Preview {
  readonly pipeline: string;
  readonly state: string;
  /** That the run would resume after. */
  readonly txid: number;
  /** The sources and sinks that have passed their `check`, and those that have none. */
  readonly checked: readonly string[];
  readonly unchecked: readonly string[];
}

/** Gives `setup.notice` all that the run would say at its start, and throws what would refuse it. */
export async function previewRun(setup: Setup): Promise<Preview> {
  const { plan, state, options, settings, notice, onRetry } = setup;
  const { from, overwrite, reset, rename, rebuild } = options;
  const retry = { onRetry, limitMs: WAIT_MS };
  noticeOddities(setup);
  const stored = await openReader(state, retry).catch((error: unknown) => {
    if (isLeisterError(error, 'NO_STATE') || (overwrite && isLeisterError(error, 'STATE_CORRUPT')))
      return undefined;
    throw error;
  });
  let other: StoreReader | undefined;
  try {
    const storedTxid = (await stored?.head())?.txid ?? 0;
    if (from !== undefined && storedTxid > 0 && !overwrite) throw stateExists(redactUrl(state), storedTxid);
    if (from !== undefined) other = openSavepointReader(savepointPath(from));
    else if (!stored) other = openSqliteStore(':memory:');
    const reader = (other ?? stored)!;
    const { txid, lineage } = await reader.head();
    if (from !== undefined) (await restoreWarnings(plan, reader, stored)).forEach(notice);
    const { follow, retries } = settings;
    const proof = { ...retry, reset, rename, rebuild, follow, retries, notice };
    // A restore starts a lineage that no target has seen.
    const saved = { reader, lineage: other ? randomUUID() : lineage };
    const { review, unchecked } = await proveRun(plan, saved, proof);
    [
      ...(review.rebuild?.notices ?? []),
      ...review.notices,
      ...(await unflushedSinks(review.view, plan)),
    ].forEach(notice);
    const connectors = [...plan.sources, ...plan.sinks].map(({ name }) => name);
    const checked = connectors.filter((name) => !unchecked.includes(name));
    return { pipeline: plan.name, state: redactUrl(state), txid, checked, unchecked };
  } finally {
    await closeSources(plan, notice);
    await Promise.all([stored?.close(), other?.close()]);
  }
}

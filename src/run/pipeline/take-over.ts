// Takes a state for a pipeline. Where that stops a run or replaces its state, the pipeline is proved first.
import { randomUUID } from 'node:crypto';
import { isLeisterError, refuse } from '../../base/errors.ts';
import type { Slicer } from '../../base/slicer.ts';
import { reviewStore } from '../../batch/deploy/prepare.ts';
import { sinkNoteKey } from '../../contracts/notes.ts';
import { beats } from '../../contracts/heartbeat.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { StoreReader } from '../../contracts/store.ts';
import { isOnServer, openReader, takeStore, type TakenStore } from '../../stores/open-store.ts';
import { openSavepointReader } from '../../stores/sqlite/open.ts';
import { restoreWarnings } from './lost-rows.ts';
import { proveRun, type ProofOptions, type Saved } from './prove.ts';

interface Options extends ProofOptions {
  readonly from?: string;
  readonly overwrite?: boolean;
  readonly slicer?: Slicer | undefined;
}

/** Any other run goes on until the caller alters the store, unless a savepoint was restored. */
export async function takeStoreFor(plan: Plan, state: string, options: Options): Promise<TakenStore> {
  const { from, overwrite } = options;
  let warnings: string[] = [];
  const beforeRestore = async (): Promise<void> =>
    void (warnings = await reviewRestore(plan, state, options));
  const onRestored = (): void => warnings.forEach((warning) => options.notice(warning));
  const taken = await takeStore(state, { from, overwrite, beforeRestore, onRestored }, options);
  // A file's lock has shown that no run has it.
  if (from !== undefined || !isOnServer(state)) return taken;
  try {
    const store = taken.retryingStore;
    const { pipeline, lineage } = await store.head();
    const goesOnWithout = (sink: string): Promise<boolean> => isUnserved(taken, sink);
    if (pipeline !== null) await prove(plan, { reader: store, lineage }, { ...options, goesOnWithout });
    return taken;
  } catch (error) {
    await taken.release();
    throw error;
  }
}

/** A wait for a sink keeps a run that reaches it from being stopped by one that does not. Says that there is no such run. */
async function isUnserved({ store, heartbeat }: TakenStore, sink: string): Promise<boolean> {
  if ((await store.notes()).has(sinkNoteKey(sink)) && (await store.backlog(sink))) return true;
  const { holder, owner, ageMs, timeoutMs } = await heartbeat!.read();
  return beats(owner) && (holder === '' || ageMs >= timeoutMs);
}

/** Refuses a restore that no run could follow, or gives the warnings for it. */
async function reviewRestore(plan: Plan, state: string, options: Options): Promise<string[]> {
  const reader = openSavepointReader(options.from!);
  try {
    if (!options.overwrite) {
      await reviewStore(reader, plan, options);
      return await restoreWarnings(plan, reader, undefined);
    }
    // A restore starts a lineage that no target has seen.
    await prove(plan, { reader, lineage: randomUUID() }, options);
    let replaced: StoreReader | undefined;
    try {
      replaced = await openReader(state, options);
      return await restoreWarnings(plan, reader, replaced);
    } catch (error) {
      if (!isLeisterError(error, 'NO_STATE') && !isLeisterError(error, 'STATE_CORRUPT')) throw error;
      return await restoreWarnings(plan, reader, undefined);
    } finally {
      await replaced?.close();
    }
  } finally {
    await reader.close();
  }
}

async function prove(plan: Plan, saved: Saved, options: Options): Promise<void> {
  const { unchecked } = await proveRun(plan, saved, options);
  if (options.signal?.aborted)
    refuse('STOPPED', 'The run was stopped before it took the state, which is as it was.');
  if (unchecked.length === 0) return;
  const names = unchecked.map((name) => `"${name}"`).join(', ');
  options.notice(`Not checked before taking the state, for want of a check(): ${names}.`);
}

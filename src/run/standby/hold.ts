// The two ways in which a job comes to have its state: from whoever has it, or as a standby in its turn.
import { isLeisterError } from '../../base/errors.ts';
import { withRetries } from '../../io/retry.ts';
import { isOnServer, takeStore, type TakenStore } from '../../stores/open-store.ts';
import { proveRun, type ProofOptions } from '../pipeline/prove.ts';
import type { Setup } from '../pipeline/setup.ts';
import { takeStoreFor } from '../pipeline/take-over.ts';
import { Beating } from './beating.ts';
import { openOnceMade } from './reader.ts';
import { awaitLock, awaitSilence, type Waiting } from './turn.ts';

export interface Hold extends TakenStore {
  /** A run that was superseded does not let go, or a standby could come between its successor's first two steps. */
  release(isSuperseded?: boolean): Promise<void>;
}

function proofOptionsOf({ options, settings, notice, onRetry }: Setup, signal: AbortSignal): ProofOptions {
  const { follow, retries } = settings;
  const { reset, rename, rebuild } = options;
  return { reset, rename, rebuild, follow, retries, notice, onRetry, signal };
}

/** `signal` ends the waits for a server that is out of reach, for as long as the state is held. */
export async function holdNow(setup: Setup, signal: AbortSignal): Promise<Hold> {
  const { from, overwrite } = setup.options;
  const options = { ...proofOptionsOf(setup, signal), from, overwrite, slicer: setup.slicer };
  const taken = await takeStoreFor(setup.plan, setup.state, options);
  return taken.heartbeat ? beatingOn(taken, setup, signal) : taken;
}

/**
 * Gives `undefined` if the signal aborts first. Once the state is found taken, the program is proved beside the wait.
 * The takeover does not wait for that proof: with the owner gone, it has nothing left to protect.
 */
export async function holdInTurn(
  setup: Setup,
  signal: AbortSignal,
  onTaken: Waiting['onTaken'],
): Promise<Hold | undefined> {
  const over = new AbortController();
  const waitSignal = AbortSignal.any([signal, over.signal]);
  let proof: Promise<void> | undefined;
  let refusal: { error: unknown } | undefined;
  const waiting: Waiting = {
    signal: waitSignal,
    sinceMs: performance.now(),
    onRetry: setup.onRetry,
    onTaken(why) {
      onTaken(why);
      proof ??= prove(setup, waitSignal).catch((error: unknown) => {
        if (!waitSignal.aborted) refusal = { error };
        over.abort();
      });
    },
  };
  try {
    const { state, notice, slicer } = setup;
    const hold = await (isOnServer(state)
      ? awaitOnServer(setup, signal, waiting)
      : awaitLock(() => takeStore(state, {}, { notice, slicer }), waiting));
    if (hold) return hold;
  } catch (error) {
    if (!waitSignal.aborted || !isLeisterError(error, 'UNREACHABLE')) throw error;
  } finally {
    over.abort();
  }
  if (refusal) throw refusal.error;
  return undefined;
}

async function awaitOnServer(setup: Setup, signal: AbortSignal, waiting: Waiting): Promise<Hold | undefined> {
  if (signal.aborted) return undefined;
  const taken = await takeStore(setup.state, {}, { ...waiting, notice: setup.notice });
  const hold = beatingOn(taken, setup, signal);
  // A server that does not answer must not hold up a stop.
  const hangUp = (): void => void taken.release();
  waiting.signal.addEventListener('abort', hangUp);
  let hasTurn = false;
  try {
    hasTurn = (await awaitSilence(taken.heartbeat!, hold.beating.beat, waiting)) && !waiting.signal.aborted;
  } finally {
    waiting.signal.removeEventListener('abort', hangUp);
    if (hasTurn) hold.beating.begin();
    else await taken.release();
  }
  return hasTurn ? hold : undefined;
}

function beatingOn(taken: TakenStore, setup: Setup, signal: AbortSignal): Hold & { beating: Beating } {
  const { state, settings, options, notice, onRetry } = setup;
  const isStandby = options.standby ?? false;
  const beating = new Beating(taken.heartbeat!, {
    state,
    timeoutMs: settings.heartbeatMs,
    isStandby,
    notice,
  });
  const store = beating.guard(taken.store);
  return {
    beating,
    store,
    retryingStore: withRetries(store, { onRetry, signal }),
    release: (isSuperseded) => beating.end(!isSuperseded).finally(() => taken.release()),
  };
}

async function prove(setup: Setup, signal: AbortSignal): Promise<void> {
  const options = proofOptionsOf(setup, signal);
  const reader = await openOnceMade(setup.state, signal, options);
  try {
    const { lineage } = await reader.head();
    if (signal.aborted) return;
    const { unchecked } = await proveRun(setup.plan, { reader, lineage }, options);
    if (unchecked.length === 0 || signal.aborted) return;
    const names = unchecked.map((name) => `"${name}"`).join(', ');
    setup.notice(`Not checked while standing by, for want of a check(): ${names}.`);
  } finally {
    await reader.close();
  }
}

// From what the user gave as `--state` to a store.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { refuse } from '../base/errors.ts';
import { retryNotices, type Notice } from '../base/notices.ts';
import type { Slicer } from '../base/slicer.ts';
import { option } from '../base/spelling.ts';
import type { Heartbeat } from '../contracts/heartbeat.ts';
import type { Snapshot, StoreServer } from '../contracts/snapshot.ts';
import type { LetterFilter, Store, StoreReader } from '../contracts/store.ts';
import type { ViewingReader } from '../contracts/view.ts';
import { withRetries, whileUnreachable, type RetryOptions } from '../io/retry.ts';
import { systemClock } from '../io/system-clock.ts';
import { hasOldFormat, lockSqlite, openSqliteReader, restoreSqlite } from './sqlite/open.ts';
import { withSavepoint } from './sqlite/snapshot.ts';
import { openSqliteStore } from './sqlite/store.ts';

/** Characters that a file name cannot hold are escaped, so that two names never share a file. */
export function defaultStatePath(pipelineName: string): string {
  const safe = pipelineName.replace(/[%/\\:*?"<>|]/g, (c) => `%${c.charCodeAt(0).toString(16)}`);
  return join('state', `${safe}.db`);
}

const postgres = async (): Promise<StoreServer> => (await import('./postgres/server.ts')).postgresServer;

const redis = async (): Promise<StoreServer> => (await import('./redis/server.ts')).redisServer;

const hbase = async (): Promise<StoreServer> => (await import('./hbase/server.ts')).hbaseServer;

const zookeeper = async (): Promise<StoreServer> => (await import('./zookeeper/server.ts')).zookeeperServer;

/** By URL scheme. Each is loaded when it is first used. */
const SERVERS = new Map<string, () => Promise<StoreServer>>([
  ['postgres', postgres],
  ['postgresql', postgres],
  ['redis', redis],
  ['rediss', redis],
  ['hbase', hbase],
  ['hbases', hbase],
  ['zookeeper', zookeeper],
]);

/** A run waits for its server without limit. Someone is waiting for a read. */
const READ_WAIT_MS = 30_000;

const SETTLE_NOTICE_MS = 5000;

const toStderr = (): Notice => retryNotices((message) => console.error(`leister: ${message}`));
const briefly = (): RetryOptions => ({ limitMs: READ_WAIT_MS, onRetry: toStderr() });

/** A mistyped URL of a server counts too: as a path, it would put its password into a folder's name. */
function schemeOf(state: string): string | undefined {
  const [, scheme = '', slashes] = /^\s*([a-z][a-z\d+]+):(\/\/)?/i.exec(state) ?? [];
  return slashes || SERVERS.has(scheme.toLowerCase()) ? scheme.toLowerCase() : undefined;
}

export const isOnServer = (state: string): boolean => schemeOf(state) !== undefined;

/** `undefined` for a path. */
async function serverOf(state: string): Promise<StoreServer | undefined> {
  const scheme = schemeOf(state);
  if (scheme === undefined) return undefined;
  const load = SERVERS.get(scheme);
  if (load && state.toLowerCase().startsWith(`${scheme}://`)) return load();
  refuse(
    'USAGE',
    load
      ? `The URL of the state must start with ${scheme}://, with no space before it.`
      : `There is no store for ${scheme}:// URLs. Give the path of a SQLite file, or a postgres://, redis://, hbase:// or zookeeper:// URL.`,
  );
}

/** A URL inside other text, such as quotes or `jdbc:`; `user:password@host` or `host:port`; libpq's keywords. */
const ADDRESS =
  /[a-z\d]{2}:\/\/|^[^/\\]*:[^/\\]*@|^([^/\\]*@)?[\w.-]{2,}:\d+([/?]|$)|(^|\s)(host|dbname|password)=/i;

export function pathOf(state: string): string {
  if (ADDRESS.test(state)) {
    refuse(
      'USAGE',
      "The state looks like a server's address. Write it as a URL that starts with postgres://, redis://, " +
        'hbase:// or zookeeper://, or give the path of a SQLite file.',
    );
  }
  if (state.trim() !== state || state === '' || state === ':memory:') {
    refuse('USAGE', `"${state}" cannot hold state. Give the path of a file, with no space around it.`);
  }
  return state;
}

/** Refuses a URL where a savepoint's path is wanted. */
export function savepointPath(path: string): string {
  if (schemeOf(path) === undefined) return path;
  refuse(
    'USAGE',
    `A savepoint is a file whatever the store, so give its path. A URL goes after ${option('state')}.`,
  );
}

/** Each call waits a while for a server that is out of reach. */
export async function openReader(state: string, retry: RetryOptions = briefly()): Promise<ViewingReader> {
  const server = await serverOf(state);
  if (!server) return openSqliteReader(pathOf(state));
  return withRetries(await whileUnreachable(() => server.read(state), retry), retry);
}

/**
 * A further connection for a run that already has the state, as its worker threads need. It waits for the server,
 * but the store's calls try once.
 */
export async function joinStore(
  state: string,
  retry: RetryOptions = { onRetry: toStderr() },
): Promise<Store> {
  const server = await serverOf(state);
  return server ? whileUnreachable(() => server.open(state), retry) : openSqliteStore(pathOf(state));
}

/** For a state on a server. */
export async function openHeartbeat(state: string): Promise<Heartbeat & { close(): void }> {
  return (await serverOf(state))!.heartbeat(state);
}

export interface TakenStore {
  /** Its calls try once, as a batch needs. */
  readonly store: Store;
  /** The same store for use outside batches: its calls wait for a server that is out of reach. */
  readonly retryingStore: Store;
  /** On a server, where no lock shows that a run lives. */
  readonly heartbeat?: Heartbeat;
  /** For the end of a run: brings the state into the form that is quickest to read, unless `signal` aborts first. */
  settle?(signal: AbortSignal): Promise<void>;
  /** Closes the store too. */
  release(): Promise<void>;
}

interface Restore {
  readonly from?: string;
  readonly overwrite?: boolean;
  /** May refuse the restore, which has changed nothing yet. */
  readonly beforeRestore?: () => Promise<void>;
  readonly onRestored?: () => void;
}

/**
 * Takes the state for one run, restoring a savepoint first if asked. A file is locked. On a server nobody is kept
 * out: the run takes over when it alters the store.
 */
export async function takeStore(
  state: string,
  { from, overwrite = false, beforeRestore, onRestored }: Restore = {},
  retry: RetryOptions & { readonly notice?: Notice; readonly slicer?: Slicer | undefined } = {
    onRetry: toStderr(),
  },
): Promise<TakenStore> {
  if (from !== undefined) savepointPath(from);
  const server = await serverOf(state);
  if (server) {
    if (from !== undefined) {
      await beforeRestore?.();
      const lineage = randomUUID();
      const restore = (snapshot: Snapshot): Promise<void> => server.restore(state, snapshot, overwrite);
      await whileUnreachable(() => withSavepoint(from, restore, lineage), retry);
      onRestored?.();
    }
    const store = await whileUnreachable(() => server.open(state, retry.notice), retry);
    const { heartbeat } = store;
    const settle = store.settle?.bind(store);
    return {
      store,
      retryingStore: withRetries(store, retry),
      heartbeat,
      settle,
      release: () => store.close(),
    };
  }
  const path = pathOf(state);
  const lock = lockSqlite(path);
  try {
    if (from !== undefined) {
      await beforeRestore?.();
      await restoreSqlite(from, path, overwrite);
      onRestored?.();
    }
    const store = openSqliteStore(path, { lock: lock.path, notice: retry.notice, slicer: retry.slicer });
    const release = (): Promise<void> => store.close().finally(() => lock.release(store.isLost));
    const settle = (signal: AbortSignal): Promise<void> => {
      const message = `All is committed. Now ${path} is put in order for SQL, which a stop leaves to the next run.`;
      return store
        .settle(signal)
        .finally(systemClock.setTimer(SETTLE_NOTICE_MS, () => retry.notice?.(message)));
    };
    return { store, retryingStore: store, settle, release };
  } catch (error) {
    lock.release();
    throw error;
  }
}

/** Says how many letters it removed. A function may read the state to make its filters. */
export async function purgeLetters(
  state: string,
  filters: LetterFilter | ((reader: StoreReader) => AsyncIterable<LetterFilter>),
): Promise<number> {
  // Opened for reading first, so that a wrong path is refused and not created.
  const retry = briefly();
  if (isOnServer(state)) await (await openReader(state, retry)).close();
  // Writing migrates an older file, which must not happen under an older Leister's run.
  else if (hasOldFormat(pathOf(state))) await (await takeStore(state)).release();
  const store = await joinStore(state, retry);
  try {
    let purged = 0;
    for await (const filter of typeof filters === 'function' ? filters(store) : [filters])
      purged += await whileUnreachable(() => store.purgeLetters(filter), retry);
    return purged;
  } finally {
    await store.close();
  }
}

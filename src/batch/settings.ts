import { preview, refuse } from '../base/errors.ts';
import { option } from '../base/spelling.ts';

export interface Settings {
  readonly follow: boolean;
  readonly drain: boolean;
  readonly onError: 'stop' | 'dead-letter';
  readonly retryDeadLetters: boolean;
  /** The most rows that a batch takes from one partition. */
  readonly batchSize: number;
  /** On a backlog, read the next batch while this one commits. */
  readonly overlap: boolean;
  /** The engine's message timeout, by which batches are sized. */
  readonly timeoutMs: number;
  /** How often a batch is tried again after a throw in user code. */
  readonly retries: number;
  /** For how long a run on a server may have no heartbeat before a standby takes over. */
  readonly heartbeatMs: number;
  /** Shared out among all keyed tasks. */
  readonly cacheBytes: number;
  /** What the source tasks together may hold of one batch, and likewise the keyed tasks. */
  readonly batchBytes: number;
  /** What may wait in the outbox for one sink before it holds the run back. */
  readonly backlogBytes: number;
  /** How long the job works on the calling thread before it lets the event loop turn, or 0 if the thread is its own. */
  readonly sliceMs: number;
  /** The most rows in a read, a chunk or a page of timers. */
  readonly chunkRowsMax: number;
  /** The most timers that a task fires in a batch, beyond one for each row that it applied. */
  readonly firesMax: number;
  /** A limited range read takes at least so many entries, so that a scan does not go to the store for each. */
  readonly rangeRows: number;
  /** The most letters that a batch retries, keys that it converts, or members that one call frees. */
  readonly pageRows: number;
  /** How many timers ahead a miss looks, so that their state is loaded in one read. */
  readonly lookahead: number;
}

/** A size at which work is cut into pieces. */
export type Limit =
  | 'cache'
  | 'timer cache'
  | 'batch bytes'
  | 'cut'
  | 'spill'
  | 'lead'
  | 'read bytes'
  | 'chunk'
  | 'range'
  | 'timer page'
  | 'firing'
  | 'page'
  | 'lookahead';

const MIB = 1024 * 1024;

export const defaultSettings: Settings = {
  follow: false,
  drain: false,
  onError: 'stop',
  retryDeadLetters: false,
  batchSize: Infinity,
  overlap: false,
  timeoutMs: 30_000,
  retries: 3,
  heartbeatMs: 5000,
  cacheBytes: 64 * MIB,
  batchBytes: 32 * MIB,
  backlogBytes: 64 * MIB,
  sliceMs: 0,
  chunkRowsMax: 4096,
  firesMax: 50_000,
  rangeRows: 16,
  pageRows: 1000,
  lookahead: 1024,
};

const KEYS = {
  'leister.retries': { field: 'retries', min: 0, unit: 1 },
  'leister.cache.mb': { field: 'cacheBytes', min: 0, unit: MIB },
  'leister.batch.mb': { field: 'batchBytes', min: 1, unit: MIB },
  'leister.sink.backlog.bytes': { field: 'backlogBytes', min: 0, unit: 1 },
  'leister.heartbeat.timeout.ms': { field: 'heartbeatMs', min: 100, unit: 1 },
  'leister.slice.ms': { field: 'sliceMs', min: 0, unit: 1 },
} as const;

/** Reads the `leister.*` keys of a configuration. */
export function settingsFrom(conf: Readonly<Record<string, unknown>>): Partial<Settings> {
  const settings: Record<string, number> = {};
  for (const [key, value] of Object.entries(conf)) {
    if (key.startsWith('topology.')) continue;
    if (!Object.hasOwn(KEYS, key)) {
      refuse(
        'USAGE',
        `A pipeline has no configuration key "${key}". It takes ${Object.keys(KEYS).join(', ')} and ` +
          `topology.* keys. To give the program a value, use ${option('args')}.`,
      );
    }
    const { field, min, unit } = KEYS[key as keyof typeof KEYS];
    settings[field] = wholeNumber(value, key, min) * unit;
  }
  return settings;
}

export function wholeNumber(value: unknown, what: string, min: number): number {
  if (typeof value === 'number' && Number.isSafeInteger(value) && value >= min) return value;
  refuse('USAGE', `${what} is ${preview(value)}. Give a whole number, ${min} or more.`);
}

// Removing blocks that no head can name again, unless a long read has pinned them.
import type { KvBackend } from './contract.ts';
import { keysOf, parseBlockKey, runsOf, type KvHead, type Run } from './head.ts';
import { readRecord, updateRecord } from './records.ts';

/** Stored, as the record `pins`. `null` holds every run, until the reader knows which it needs. */
type Pins = Record<string, { readonly runs: readonly string[] | null; readonly untilMs: number }>;

const LEASE_MS = 60_000;
const LIST_KEYS = 2000;

/** Sets a pin, or removes it. Pins that have run out go too. */
async function setPin(kv: KvBackend, id: string, runs?: readonly string[] | null): Promise<void> {
  const nowMs = await kv.now();
  await updateRecord<Pins>(kv, 'pins', (pins = {}) => ({
    ...Object.fromEntries(Object.entries(pins).filter(([other, pin]) => other !== id && pin.untilMs > nowMs)),
    ...(runs !== undefined && { [id]: { runs, untilMs: nowMs + LEASE_MS } }),
  }));
}

/**
 * Keeps a head's runs until `release`. The pin is set before the head is read, and a collector reads them the other
 * way round, so one of the two sees the other. A reader that may not write goes without.
 */
export async function pinHead(
  kv: KvBackend,
  id: string,
  readHead: () => Promise<KvHead>,
): Promise<{ head: KvHead; release(): Promise<void> }> {
  const isPinned = await setPin(kv, id, null).then(
    () => true,
    () => false,
  );
  const head = await readHead();
  if (!isPinned) return { head, release: async () => {} };
  const runs = runsOf(head).map((run) => run.id);
  let last = Promise.resolve();
  const write = (held?: string[]): Promise<void> =>
    (last = last.then(() => setPin(kv, id, held)).catch(() => {}));
  const timer = setInterval(() => void write(runs), LEASE_MS / 4).unref();
  await write(runs);
  return { head, release: () => (clearInterval(timer), write()) };
}

/** It works beside its callers, and what it fails to remove is left to the next sweep. */
export class Collector {
  readonly #kv: KvBackend;
  readonly #readHead: () => Promise<KvHead | undefined>;
  readonly #blocksMin: number;
  #runs: Run[] = [];
  #newBlocks = 0;
  #work = Promise.resolve();
  #isSweepDue = false;

  constructor(kv: KvBackend, readHead: () => Promise<KvHead | undefined>, blocksMin: number) {
    this.#kv = kv;
    this.#readHead = readHead;
    this.#blocksMin = blocksMin;
  }

  /** For runs that no swap, however late, can bring into the head. Any that is there already stays. */
  discard(runs: readonly Run[]): void {
    for (const run of runs) {
      this.#runs.push(run);
      this.#newBlocks += run.root[0] + 1;
    }
    if (this.#newBlocks >= this.#blocksMin) void this.flush();
  }

  flush(): Promise<void> {
    this.#newBlocks = 0;
    return this.#queue(async () => {
      const runs = this.#runs.splice(0);
      if (runs.length === 0) return;
      const { isLive, isPinned } = await this.#uses();
      const dead = runs.filter(({ id }) => !isLive(id));
      this.#runs = this.#runs.concat(dead.filter(({ id }) => isPinned(id)));
      const keys = dead.filter(({ id }) => !isPinned(id)).flatMap(keysOf);
      if (keys.length > 0) await this.#kv.remove(keys);
    });
  }

  /** Removes what earlier attempts have left. */
  sweep(): void {
    if (this.#isSweepDue) return;
    this.#isSweepDue = true;
    void this.#queue(async () => {
      this.#isSweepDue = false;
      for (let after = '', keys; (keys = await this.#kv.list(after, LIST_KEYS)).length > 0;) {
        // After the list, so that the head is at least as new as any block in that.
        const { attempt, isLive, isPinned } = await this.#uses();
        const dead = keys.filter((key) => {
          const block = parseBlockKey(key);
          return block && block.attempt < attempt && !isLive(block.run) && !isPinned(block.run);
        });
        if (dead.length > 0) await this.#kv.remove(dead);
        if (keys.length < LIST_KEYS) return;
        const run = parseBlockKey((after = keys.at(-1)!))?.run;
        if (run !== undefined && isLive(run)) after = `${run}-~`;
      }
    });
  }

  #queue(job: () => Promise<void>): Promise<void> {
    return (this.#work = this.#work.then(job).catch(() => {}));
  }

  async #uses(): Promise<{ attempt: number } & Record<'isLive' | 'isPinned', (run: string) => boolean>> {
    const head = await this.#readHead();
    const live = new Set(runsOf(head).map(({ id }) => id));
    const all = Object.values((await readRecord<Pins>(this.#kv, 'pins'))?.value ?? {});
    const nowMs = all.length > 0 ? await this.#kv.now() : 0;
    const pins = all.filter(({ untilMs }) => untilMs > nowMs);
    const pinned = new Set(pins.flatMap(({ runs }) => runs ?? []));
    const holdsAll = pins.some(({ runs }) => runs === null);
    return {
      attempt: head?.attempt ?? 0,
      isLive: (run) => live.has(run),
      isPinned: (run) => holdsAll || pinned.has(run),
    };
  }
}

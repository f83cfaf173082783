// One state on a server: reading through its head, and changing that.
import { LeisterError, refuse } from '../../base/errors.ts';
import { within } from '../../io/within.ts';
import { noState } from '../rules.ts';
import type { KvBackend } from './contract.ts';
import { Collector, pinHead } from './garbage.ts';
import { runsOf, type KvHead } from './head.ts';
import { MissingBlock, Nodes } from './nodes.ts';
import { damaged, readRecord, updateRecord, type Found } from './records.ts';
import type { RunWriter } from './run-writer.ts';
import { TUNING, type Tuning } from './tuning.ts';

/** How long a close waits for the garbage to go. */
const CLOSE_MS = 3000;

type Next = KvHead | undefined;

export class Space {
  readonly kv: KvBackend;
  readonly tuning: Tuning;
  readonly nodes: Nodes;
  readonly garbage: Collector;
  readonly #isRun: boolean;
  #seen: KvHead | undefined;
  #lost: LeisterError | undefined;

  /** A run refuses for good a server that has gone back behind what it once answered. */
  constructor(kv: KvBackend, isRun: boolean, tuning: Tuning = TUNING) {
    this.kv = kv;
    this.tuning = tuning;
    this.#isRun = isRun;
    this.nodes = new Nodes(kv, tuning.cacheBytes);
    this.garbage = new Collector(kv, () => this.headIfAny(), tuning.garbageBlocks);
  }

  async headIfAny(): Promise<KvHead | undefined> {
    return (await this.#read())?.value;
  }

  async head(): Promise<KvHead> {
    const head = await this.headIfAny();
    if (!head) throw noState(this.kv.shown);
    return head;
  }

  /** Calls `read` with the head, and again if that head's runs are collected meanwhile. */
  async reading<T>(read: (head: KvHead) => Promise<T>): Promise<T> {
    for (let tries = 0; tries < 2; tries++) {
      try {
        return await read(await this.head());
      } catch (error) {
        if (!(error instanceof MissingBlock)) throw error;
      }
    }
    return this.pinned(read);
  }

  /** For a read that is long, or that cannot start again. */
  async pinned<T>(read: (head: KvHead) => Promise<T>): Promise<T> {
    const { head, release } = await this.#pin();
    return read(head)
      .catch((error: unknown) => this.#explain(error))
      .finally(release);
  }

  /** As `pinned`, in pages. */
  async *streaming<T>(read: (head: KvHead) => AsyncIterable<T>): AsyncGenerator<T> {
    const { head, release } = await this.#pin();
    try {
      yield* read(head);
    } catch (error) {
      await this.#explain(error);
    } finally {
      await release();
    }
  }

  /**
   * Swaps the head for what `change` makes of it, anew after each lost race, unless that is `undefined`. The runs that
   * it drops become garbage, and so do those of `writer` that it does not take.
   */
  update(change: (head: KvHead) => Next | Promise<Next>, writer?: RunWriter): Promise<Next> {
    return this.replace((head) => {
      if (!head) throw noState(this.kv.shown);
      return change(head);
    }, writer);
  }

  /** As `update`, where there may be no head yet. */
  async replace(change: (head: Next) => Next | Promise<Next>, writer?: RunWriter): Promise<Next> {
    let old: Next;
    const make = async (head: Next): Promise<Next> => {
      const next = await change((old = head));
      if (!next) return undefined;
      await writer?.flush();
      return { ...next, revision: (head?.revision ?? 0) + 1 };
    };
    for (;;) {
      try {
        const next = await updateRecord<KvHead>(this.kv, 'head', make, () => this.#read());
        if (next) this.#saw(next);
        const kept = new Set(runsOf(next).map(({ id }) => id));
        this.garbage.discard(
          [...(next ? runsOf(old) : []), ...(writer?.runs ?? [])].filter(({ id }) => !kept.has(id)),
        );
        return next;
      } catch (error) {
        if (!(error instanceof MissingBlock)) throw error;
        if ((await this.head()).revision === old?.revision) throw damaged(this.kv, error.message);
      }
    }
  }

  /** Refuses a state of so many bytes, if the server is not for that. */
  refuseIfOver(bytes: number): void {
    const { state } = this.kv.limits;
    if (!state || bytes <= state.bytes) return;
    refuse(
      'STATE_FULL',
      `The state would outgrow the ${state.bytes / 2 ** 20} MB that ${this.kv.shown} may hold, counting dead letters ` +
        `and undelivered rows. It stays at its last commit, and nothing is lost. ${state.advice}`,
    );
  }

  async close(): Promise<void> {
    await within(CLOSE_MS, this.garbage.flush());
    this.kv.close();
  }

  #pin(): ReturnType<typeof pinHead> {
    return pinHead(this.kv, this.tuning.uniqueId(), () => this.head());
  }

  async #explain(error: unknown): Promise<never> {
    if (!(error instanceof MissingBlock)) throw error;
    if (runsOf(await this.head()).some(({ id }) => id === error.run)) throw damaged(this.kv, error.message);
    refuse(
      'READ_INTERRUPTED',
      `The state at ${this.kv.shown} changed while it was read. Try again. A long read beside a run needs a user ` +
        'that may write.',
    );
  }

  async #read(): Promise<Found<KvHead> | undefined> {
    if (this.#lost) throw this.#lost;
    const before = this.#seen;
    const found = await readRecord<KvHead>(this.kv, 'head');
    if (before && (found?.value.revision ?? 0) < before.revision) {
      throw (this.#lost = new LeisterError(
        'STATE_LOST',
        `${this.kv.shown} has ${found ? `gone back to older data, at txid ${found.value.txid}` : 'lost this state'}, ` +
          `though this run had seen txid ${before.txid} there, so the run stops. The state was deleted, or the server ` +
          'restarted without all its data. Bring the newer data back, or run again to go on from what it has.',
      ));
    }
    if (found) this.#saw(found.value);
    return found;
  }

  #saw(head: KvHead): void {
    if (this.#isRun && head.revision > (this.#seen?.revision ?? 0)) this.#seen = head;
  }
}

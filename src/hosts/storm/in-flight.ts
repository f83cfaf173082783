// Storm queues a shell task's emits without limit, so the task itself must stop when its receivers fall behind.
import { Queue } from '../../base/queue.ts';
import type { CreditMessage, TupleMessage } from '../../engine/messages.ts';
import type { Worker } from '../../engine/worker.ts';
import type { Wire } from './wire.ts';

/** What a task may have sent without a credit, and what it lets wait in its inbox. */
export const BYTES_MAX: number = 4 * 2 ** 20;
const PROBE_MS = 250;

/** What one task has sent to another. */
interface Account {
  readonly from: number;
  readonly to: number;
  readonly window: number;
  readonly sizes: Queue<number>;
  sent: number;
  probed: number;
}

/** Counts the bytes that receivers have not credited, and gives the task no work while there are too many. */
export class InFlight {
  readonly #wire: Wire;
  readonly #worker: Worker;
  readonly #probe: (probe: CreditMessage) => void;
  readonly #accounts = new Map<string, Account>();
  #bytes = 0;
  #unprobedBytes = 0;
  /** Set while the task is held. Probes and credits can be lost. */
  #timer: NodeJS.Timeout | undefined;

  constructor(wire: Wire, worker: Worker, probe: (probe: CreditMessage) => void) {
    this.#wire = wire;
    this.#worker = worker;
    this.#probe = probe;
  }

  sent({ from, to, sequence }: TupleMessage, bytes: number): void {
    const account = this.#accountOf(from, to);
    // Waiting on the edge that closes a cycle could deadlock.
    if (account.window === Infinity) return;
    account.sent = sequence;
    account.sizes.push(bytes);
    this.#bytes += bytes;
    this.#unprobedBytes += bytes;
    // A spout hears of a credit only as the ack of a probe, so one must be there when the engine gives it.
    if (this.#wire.isInSpout(from) && sequence % (account.window >> 1) === 0) this.#ask(account);
    if (this.#unprobedBytes >= BYTES_MAX / 2) this.#askAll((one) => one.probed < one.sent);
    this.#review();
  }

  credit(credit: CreditMessage): void {
    const account = this.#accountOf(credit.to, credit.from);
    // A credit beyond what was sent was meant for this task before it restarted.
    if (credit.sequence <= account.sent) {
      while (account.sizes.length > account.sent - credit.sequence) this.#bytes -= account.sizes.shift()!;
    }
    this.#worker.receive(credit);
    this.#review();
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #review(): void {
    const full = this.#bytes >= BYTES_MAX;
    if (full === (this.#timer !== undefined)) return;
    clearInterval(this.#timer);
    this.#timer = full
      ? setInterval(() => this.#askAll(({ sizes }) => sizes.length > 0), PROBE_MS)
      : undefined;
    this.#worker.setCongested(full);
  }

  #askAll(wanted: (account: Account) => boolean): void {
    this.#unprobedBytes = 0;
    for (const account of this.#accounts.values()) if (wanted(account)) this.#ask(account);
  }

  #ask(account: Account): void {
    account.probed = account.sent;
    this.#probe({ kind: 'probe', from: account.from, to: account.to, sequence: account.sent });
  }

  #accountOf(from: number, to: number): Account {
    const key = `${from} ${to}`;
    let account = this.#accounts.get(key);
    if (!account) {
      account = { from, to, window: this.#wire.windowOf(from, to), sizes: new Queue(), sent: 0, probed: 0 };
      this.#accounts.set(key, account);
    }
    return account;
  }
}

// Back-pressure by credit. A sender may be one window ahead of each receiver; beyond that its task is
// given no more work. `emit` itself never waits, and the edge that closes a cycle has no window, so
// whoever waits is waiting for a task further downstream, and that cannot deadlock.
import type { CreditMessage } from './messages.ts';
import type { Runtime } from './runtime.ts';

const PROBE_MS = 250;

/** Each sender's share of a bolt's inbox. Even, because credit comes back by halves. */
export function windowOf(
  runtime: Pick<Runtime, 'topology' | 'layout' | 'config'>,
  componentId: string,
): number {
  const { inputs } = runtime.topology.components.find(({ id }) => id === componentId)!;
  let senders = 0;
  for (const id of new Set(inputs.map(({ component }) => component)))
    senders += runtime.layout.tasksOf(id).length;
  const capacity = runtime.config['topology.executor.receive.buffer.size'];
  return 2 * Math.max(1, Math.floor(capacity / Math.max(1, senders) / 2));
}

interface Account {
  readonly to: number;
  readonly window: number;
  sent: number;
  freed: number;
}

/** What one task has sent, and may still send, to each receiver. */
export class Credits {
  readonly #runtime: Runtime;
  readonly #from: number;
  readonly #accounts: Account[] = [];
  readonly #full = new Set<Account>();
  #probeDue = false;
  #congested = false;
  blocked = false;

  constructor(runtime: Runtime, from: number) {
    this.#runtime = runtime;
    this.#from = from;
  }

  connect(to: number, window: number): void {
    this.#accounts[to] = { to, window, sent: 0, freed: 0 };
  }

  /** Tuples sent, by the receiving component's id. */
  sentByComponent(): Map<string, number> {
    const counts = new Map<string, number>();
    this.#accounts.forEach(({ to, sent }) => {
      const id = this.#runtime.layout.componentOf(to)!;
      counts.set(id, (counts.get(id) ?? 0) + sent);
    });
    return counts;
  }

  /** Counts one more tuple, and returns its sequence number. */
  take(to: number): number {
    const account = this.#accounts[to]!;
    if (++account.sent - account.freed >= account.window) {
      this.#full.add(account);
      this.blocked = true;
      if (!this.#probeDue) this.#probeLater();
    }
    return account.sent;
  }

  grant({ from, sequence }: CreditMessage): void {
    const account = this.#accounts[from];
    // A credit beyond what was sent was meant for this task before it restarted.
    if (!account || sequence > account.sent || sequence <= account.freed) return;
    account.freed = sequence;
    if (account.sent - account.freed < account.window) this.#full.delete(account);
    this.blocked = this.#congested || this.#full.size > 0;
  }

  /** Blocks the task for a reason of the transport's own. */
  setCongested(congested: boolean): void {
    this.#congested = congested;
    this.blocked = congested || this.#full.size > 0;
  }

  /** Tuples or credits may have been lost, or the receiver may have restarted. */
  #probeLater(): void {
    this.#probeDue = this.#full.size > 0;
    if (!this.#probeDue) return;
    this.#runtime.scheduler.setTimer(PROBE_MS, () => {
      this.#probeLater();
      for (const { to, sent } of [...this.#full]) {
        this.#runtime.send({ kind: 'probe', to, from: this.#from, sequence: sent });
      }
    });
  }
}

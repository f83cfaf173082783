/**
 * Closed, it lets everything through. When too many recent messages have failed it opens and lets nothing
 * through. After `probe()` it lets one through, whose fate closes it or opens it again.
 */
export class CircuitBreaker {
  readonly #window: number;
  readonly #failureRate: number;
  #state: 'closed' | 'open' | 'halfOpen' | 'probing' = 'closed';
  #recent: boolean[] = [];
  #seen = 0;
  #failures = 0;
  /** Rises with each change of state, so that messages sent before it have no say. */
  #round = 0;

  constructor(window: number, failureRate: number) {
    this.#window = window;
    this.#failureRate = failureRate;
  }

  get allows(): boolean {
    return this.#state === 'closed' || this.#state === 'halfOpen';
  }

  /** Counts a message as sent, and returns the ticket for `record`. */
  pass(): number {
    if (this.#state === 'halfOpen') this.#state = 'probing';
    return this.#round;
  }

  probe(): void {
    this.#state = 'halfOpen';
  }

  /** Says whether this outcome opened the breaker. */
  record(ticket: number, failed: boolean): boolean {
    if (ticket !== this.#round) return false;
    if (this.#state === 'closed') {
      const slot = this.#seen++ % this.#window;
      this.#failures += Number(failed) - Number(this.#recent[slot] ?? false);
      this.#recent[slot] = failed;
      if (this.#failures < this.#window * this.#failureRate) return false;
    }
    this.#state = failed ? 'open' : 'closed';
    this.#recent = [];
    this.#seen = this.#failures = 0;
    this.#round++;
    return failed;
  }
}

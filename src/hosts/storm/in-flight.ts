// Storm queues a shell task's emits without limit, so the task itself must stop when its receivers fall behind.
import { Queue } from '../../base/queue.ts';
import type { CreditMessage, TupleMessage } from '../../engine/messages.ts';
import type { Worker } from '../../engine/worker.ts';
import type { Wire } from './wire.ts';

/** What a task may have sent without a credit, and what it lets wait in its inbox. */
export const BYTES_MAX: number = 4 * 2 ** 20;
const PROBE_MS = 250;

interface Lane {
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
  readonly #lanes = new Map<string, Lane>();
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
    const lane = this.#laneOf(from, to);
    // Waiting on the edge that closes a cycle could deadlock.
    if (lane.window === Infinity) return;
    lane.sent = sequence;
    lane.sizes.push(bytes);
    this.#bytes += bytes;
    this.#unprobedBytes += bytes;
    // A spout hears of a credit only as the ack of a probe, so one must be there when the engine gives it.
    if (this.#wire.isInSpout(from) && sequence % (lane.window >> 1) === 0) this.#ask(lane);
    if (this.#unprobedBytes >= BYTES_MAX / 2) this.#askAll((one) => one.probed < one.sent);
    this.#review();
  }

  credit(credit: CreditMessage): void {
    const lane = this.#laneOf(credit.to, credit.from);
    // A credit beyond what was sent was meant for this task before it restarted.
    if (credit.sequence <= lane.sent) {
      while (lane.sizes.length > lane.sent - credit.sequence) this.#bytes -= lane.sizes.shift()!;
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

  #askAll(wanted: (lane: Lane) => boolean): void {
    this.#unprobedBytes = 0;
    for (const lane of this.#lanes.values()) if (wanted(lane)) this.#ask(lane);
  }

  #ask(lane: Lane): void {
    lane.probed = lane.sent;
    this.#probe({ kind: 'probe', from: lane.from, to: lane.to, sequence: lane.sent });
  }

  #laneOf(from: number, to: number): Lane {
    const key = `${from} ${to}`;
    let lane = this.#lanes.get(key);
    if (!lane) {
      lane = { from, to, window: this.#wire.windowOf(from, to), sizes: new Queue(), sent: 0, probed: 0 };
      this.#lanes.set(key, lane);
    }
    return lane;
  }
}

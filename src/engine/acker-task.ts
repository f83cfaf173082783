import { Acker } from '../core/acker.ts';
import type { Message, TreeMessage } from './messages.ts';
import type { Runtime } from './runtime.ts';

/**
 * Runs no user code, so it needs no inbox and handles each message as it comes. A tree whose spout is on the same
 * worker is followed in the spout's own record, since the two can only be lost together.
 */
export class AckerTask {
  readonly #runtime: Runtime;
  readonly #acker: Acker;
  #rotating = false;

  constructor(runtime: Runtime, taskId: number) {
    this.#runtime = runtime;
    this.#acker = new Acker((kind, to, rootHigh, rootLow) => {
      runtime.send({ kind, to, from: taskId, rootHigh, rootLow, xorHigh: 0, xorLow: 0 });
    });
  }

  receive(message: Message): void {
    const { kind, from, rootHigh, rootLow, xorHigh, xorLow } = message as TreeMessage;
    this.handle(kind, from, rootHigh, rootLow, xorHigh, xorLow);
  }

  /** For tasks of the same worker, which spare themselves the message. */
  handle(
    kind: TreeMessage['kind'],
    from: number,
    rootHigh: number,
    rootLow: number,
    xorHigh: number,
    xorLow: number,
  ): void {
    const tree = this.#runtime.roots.get(rootHigh, rootLow);
    if (tree === undefined) this.#enter(kind, from, rootHigh, rootLow, xorHigh, xorLow);
    else if (kind !== 'ack') tree.onVerdict(tree, kind === 'fail' ? 'failed' : 'renewed');
    else if (((tree.xorHigh ^= xorHigh) | (tree.xorLow ^= xorLow)) === 0) tree.onVerdict(tree, 'acked');
  }

  /** For the trees of other workers' spouts, and for those that have ended. */
  #enter(
    kind: TreeMessage['kind'],
    from: number,
    rootHigh: number,
    rootLow: number,
    xorHigh: number,
    xorLow: number,
  ): void {
    if (kind === 'ack') this.#acker.ack(rootHigh, rootLow, xorHigh, xorLow);
    else if (kind === 'init') this.#acker.init(rootHigh, rootLow, xorHigh, xorLow, from);
    else if (kind === 'fail') this.#acker.fail(rootHigh, rootLow);
    else this.#acker.resetTimeout(rootHigh, rootLow);
    if (!this.#rotating) this.#rotateLater();
  }

  #rotateLater(): void {
    this.#rotating = this.#acker.size > 0;
    if (!this.#rotating) return;
    const { scheduler, config } = this.#runtime;
    scheduler.setTimer(config['topology.message.timeout.secs'] * 1000, () => {
      // With timeouts off, only the stray acks of trees that have already failed are swept away.
      this.#acker.rotate(!config['topology.enable.message.timeouts']);
      this.#rotateLater();
    });
  }
}

import { Acker } from '../core/acker.ts';
import { messageTimeoutMs } from '../core/config.ts';
import type { Message } from './messages.ts';
import type { Runtime } from './runtime.ts';

/** Runs no user code, so it needs no inbox and handles each message as it comes. */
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
    switch (message.kind) {
      case 'ack':
        this.#acker.ack(message.rootHigh, message.rootLow, message.xorHigh, message.xorLow);
        break;
      case 'init':
        this.#acker.init(message.rootHigh, message.rootLow, message.xorHigh, message.xorLow, message.from);
        break;
      case 'fail':
        this.#acker.fail(message.rootHigh, message.rootLow);
        break;
      case 'reset':
        this.#acker.resetTimeout(message.rootHigh, message.rootLow);
    }
    if (!this.#rotating) this.#rotateLater();
  }

  #rotateLater(): void {
    this.#rotating = this.#acker.size > 0;
    if (!this.#rotating) return;
    this.#runtime.scheduler.setTimer(messageTimeoutMs(this.#runtime.config), () => {
      this.#acker.rotate();
      this.#rotateLater();
    });
  }
}

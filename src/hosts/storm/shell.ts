import type { Config } from '../../core/config.ts';
import type { Message } from '../../engine/messages.ts';
import type { Worker } from '../../engine/worker.ts';
import type { Wire } from './wire.ts';

/** One life of the task. */
export interface Life {
  readonly worker: Worker;
  readonly wire: Wire;
  readonly config: Config;
}

/** This process's half of the talk with Storm's ShellSpout or ShellBolt. It outlives the task's restarts. */
export interface Shell {
  /** From Storm. */
  receive(frame: unknown): void;
  /** From the attached worker. */
  send(message: Message): void;
  /** A `log` or an `error`, which may have to wait for its turn. */
  say(message: object): void;
  /** Characters that Storm has not been given yet. */
  readonly backlog: number;
  attach(life: Life): void;
  /** With `forGood`, no worker will follow. */
  detach(forGood: boolean): void;
  flush(): void;
}

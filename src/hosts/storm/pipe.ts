// Storm's multilang framing: a JSON value, then the line `end`.
import { writeSync } from 'node:fs';
import { Socket } from 'node:net';
import { Worker } from 'node:worker_threads';
import { codeOf } from '../../base/errors.ts';
import { INPUT_FD, OUTPUT_FD } from './description.ts';

const END = '\nend\n';
const PULSE_MS = 250;

/** Places in the memory shared with the watcher. */
const LOCK = 0;
const PULSE = 1;
const STUCK_SECS_MAX = 2;
const NEVER_SET = 3;

export const frameOf = (message: object): string => JSON.stringify(message) + END;

/**
 * Speaks for a thread that is stuck in synchronous code, since Storm takes silence for death and any message for
 * life. Past the limit it ends the process, which Storm answers with a restart. It is text, so that it needs no file.
 */
const WATCHER = `
const { writeSync } = require('node:fs');
const { shared, busy, stuck } = require('node:worker_threads').workerData;
const die = () => process.kill(process.pid, 'SIGKILL');
function say(frame) {
  if (Atomics.compareExchange(shared, ${LOCK}, 0, 1) !== 0) return;
  try {
    writeSync(${OUTPUT_FD}, frame);
  } catch (error) {
    if (error.code !== 'EAGAIN') die();
  }
  Atomics.store(shared, ${LOCK}, 0);
  Atomics.notify(shared, ${LOCK});
}
for (let secs = 0; ; ) {
  const pulse = Atomics.load(shared, ${PULSE});
  Atomics.wait(shared, ${NEVER_SET}, 0, 1000);
  secs = Atomics.load(shared, ${PULSE}) === pulse ? secs + 1 : 0;
  const secsMax = Atomics.load(shared, ${STUCK_SECS_MAX});
  const givenUp = secsMax > 0 && secs > secsMax;
  if (secs > 0) say(givenUp ? stuck : busy);
  if (givenUp) die();
}`;

export class Pipe {
  readonly #shared = new Int32Array(new SharedArrayBuffer(16));
  readonly #onClose: () => void;

  constructor(onFrame: (frame: unknown) => void, onClose: () => void) {
    this.#onClose = onClose;
    let text = '';
    const input = new Socket({ fd: INPUT_FD, readable: true, writable: false }).setEncoding('utf8');
    input.on('data', (more: string) => {
      const searched = Math.max(0, text.length - END.length);
      text += more;
      let start = 0;
      for (let end; (end = text.indexOf(END, Math.max(start, searched))) >= 0; start = end + END.length) {
        onFrame(JSON.parse(text.slice(start, end)));
      }
      text = text.slice(start);
    });
    input.on('end', onClose).on('error', onClose);
  }

  /** Only after the handshake, whose answer must come first. */
  startHeartbeat(): void {
    const workerData = {
      shared: this.#shared,
      busy: frameOf({ command: 'log', level: 0, msg: 'Busy in synchronous code.' }),
      stuck: frameOf({
        command: 'error',
        msg: 'A task was stuck in synchronous code, and is restarted (topology.worker.timeout.secs).',
      }),
    };
    new Worker(WATCHER, { eval: true, workerData, execArgv: [] }).unref();
    setInterval(() => Atomics.add(this.#shared, PULSE, 1), PULSE_MS);
  }

  limitStuckTime(secs: number): void {
    Atomics.store(this.#shared, STUCK_SECS_MAX, Math.min(Math.ceil(secs), 2 ** 31 - 1));
  }

  /** Whole frames. It blocks while Storm does not read, so nothing piles up in this process. */
  write(frames: string): void {
    const shared = this.#shared;
    const bytes = Buffer.from(frames);
    while (Atomics.compareExchange(shared, LOCK, 0, 1) !== 0) Atomics.wait(shared, LOCK, 1);
    for (let at = 0; at < bytes.length;) {
      try {
        at += writeSync(OUTPUT_FD, bytes, at);
      } catch (error) {
        if (codeOf(error) === 'EAGAIN') Atomics.wait(shared, NEVER_SET, 0, 1);
        else {
          queueMicrotask(this.#onClose);
          break;
        }
      }
    }
    Atomics.store(shared, LOCK, 0);
  }
}

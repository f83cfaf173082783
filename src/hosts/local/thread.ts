import { setTimeout as delay } from 'node:timers/promises';
import { parentPort } from 'node:worker_threads';
import { assert, fromPortable, refuse, toPortable, type PortableError } from '../../base/errors.ts';
import { beat, BEAT_MS, type Spot } from '../../base/spot.ts';
import type { Topology } from '../../core/topology.ts';
import { inheritFlags } from '../../io/flags.ts';
import { LinkedWorker } from './linked-worker.ts';
import { fingerprint } from './placement.ts';
import type { CheckpointCall, Command, ThreadMessage, ThreadData } from './protocol.ts';

interface Built {
  readonly topology: Topology;
  close?(): Promise<void>;
}

type Build = (data: unknown, notify: (event: unknown) => void, spot: Spot | undefined) => Promise<Built>;

function tell(message: ThreadMessage): void {
  parentPort!.postMessage(message);
}

/** The body of a worker's entry file. `build` makes the same topology as the thread that started it. */
export function serveThread(build: Build): void {
  assert(parentPort, 'serveThread was called on the main thread');
  inheritFlags();
  // Later messages wait in the port until `serve` listens.
  parentPort.once('message', (given: ThreadData) => {
    serve(build, given).catch((error) => {
      tell({ kind: 'crash', error: toPortable(error) });
      tell({ kind: 'stopped', tasks: [] });
    });
  });
}

async function serve(build: Build, given: ThreadData): Promise<void> {
  setInterval(() => Atomics.add(given.heartbeats, 0, 1), given.heartbeatMs).unref();
  const { spot } = given.assignment;
  const built = await build(given.data, (event) => tell({ kind: 'event', event }), spot);
  if (fingerprint(built.topology) !== given.fingerprint) {
    await built.close?.();
    refuse(
      'BAD_TOPOLOGY',
      'A worker thread loaded the module and got a different topology. Build the same one every time: ' +
        'it must not depend on chance, the clock or process.argv, and the file must not change during a run.',
    );
  }
  const calls = new Map<number, { resolve(value: unknown): void; reject(error: Error): void }>();
  let lastId = 0;
  const ask = <T>(call: CheckpointCall): Promise<T> =>
    new Promise((resolve, reject) => {
      calls.set(++lastId, { resolve, reject });
      tell({ kind: 'call', id: lastId, call });
    });
  const linkedWorker = new LinkedWorker(built.topology, given.assignment, {
    checkpoints: {
      load: (taskId) => ask({ kind: 'load', taskId }),
      commit: (taskId, lease, changes) => ask({ kind: 'commit', taskId, lease, changes }),
    },
    onReport: (report) => tell({ kind: 'report', report }),
    onCrash: (error, task) => tell({ kind: 'crash', error: toPortable(error), task }),
  });
  process.on('uncaughtException', (error) => linkedWorker.crash(error));

  parentPort!.on('message', (command: Command) => {
    switch (command.kind) {
      case 'link':
        return linkedWorker.link(command.home, command.port);
      case 'start':
        return linkedWorker.start(command.active);
      case 'setActive':
        return linkedWorker.setActive(command.active);
      case 'status':
        return void linkedWorker.status().then((status) => tell({ kind: 'status', status }));
      case 'stop':
        return void stop(linkedWorker, built);
      case 'answer':
        if (command.error) calls.get(command.id)!.reject(fromPortable(command.error));
        else calls.get(command.id)!.resolve(command.value);
        calls.delete(command.id);
    }
  });
  // Not before, since loading a module may rightly hold the thread.
  if (spot) {
    beat(spot);
    setInterval(beat, BEAT_MS, spot).unref();
  }
  tell({ kind: 'ready' });
}

async function stop(linkedWorker: LinkedWorker, built: Built): Promise<void> {
  let error: PortableError | undefined;
  try {
    await linkedWorker.stop().finally(() => built.close?.());
  } catch (thrown) {
    error = toPortable(thrown);
  }
  // A thread prints through its parent, and what is still waiting would end with it.
  while (process.stdout.writableLength + process.stderr.writableLength > 0) await delay(1);
  tell({ kind: 'stopped', tasks: linkedWorker.lastStats(), error });
}

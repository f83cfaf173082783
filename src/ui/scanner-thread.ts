// The entry of the scanner's thread.
import { parentPort, workerData } from 'node:worker_threads';
import { toPortable } from '../base/errors.ts';
import { inheritFlags } from '../io/flags.ts';
import type { Answer } from './scanner.ts';
import { connect, scansOf, type Scan } from './scans.ts';

inheritFlags();
const port = parentPort!;
const reader = await connect(workerData as string);
const run = scansOf(reader);

port.on('message', (scan: Scan | 'close') => {
  if (scan === 'close') return void reader.close().finally(() => process.exit());
  void run(scan)
    .then(
      (value): Answer => ({ value }),
      (error): Answer => ({ error: toPortable(error) }),
    )
    .then((answer) => port.postMessage(answer));
});

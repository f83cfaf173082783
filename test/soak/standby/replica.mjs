// One replica of an application, which takes its requests from the parent process.
import { start } from '../../../dist/index.js';
import { payments } from './program.mjs';

const job = await start(new URL('./program.mjs', import.meta.url), {
  ...JSON.parse(process.argv[2]),
  standby: true,
  follow: true,
  onNotice: (notice) => process.send({ notice }),
});
const handlers = {
  push: (rows) => payments.push(rows),
  get: (account) => job.get('cents', account),
  active: () => job.active,
  block: (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms),
  stop: () => job.stop(),
};
process.on('message', async ({ id, kind, given }) => {
  try {
    process.send({ id, value: await handlers[kind](given) });
  } catch (error) {
    process.send({ id, code: error.code ?? error.stack });
  }
});
process.on('disconnect', () => process.exit(1));
process.send({ id: 0 });
await job.done;

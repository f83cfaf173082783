// Uses a mounted dashboard, leaves a stream and a watch open, and stops the job. Nothing else ends the process.
import { setTimeout as sleep } from 'node:timers/promises';
import { count, pipeline, pushSource, start } from 'leister';

const rows = pushSource();
const program = pipeline('mounted', (p) => {
  p.source('in', rows).groupBy(String).persistentAggregate('counts', count());
});
const job = await start(program, { state: process.argv[2], follow: true });
const dashboard = job.dashboard({ base: '/d' });
await rows.push([1, 2, 3]);
const ask = (path) => dashboard(new Request(`http://any/d/${path}`));
const textOf = async (path) => (await ask(path)).text();
// They are counted on a thread, which has to end too.
while (!/^leister_dead_letters/m.test(await textOf('metrics'))) await sleep(50);
console.log(await textOf('metrics'), await textOf(''));
await ask('api/watch/counts');
void job.watch('counts')[Symbol.asyncIterator]().next();
await job.stop();

// Sinks that cannot be opened and calls that hang, in real runs.
import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  defineSink,
  defineSource,
  LeisterError,
  pipeline,
  pushSource,
  start,
  UnreachableError,
} from 'leister';
import { expect, onTestFinished, test } from 'vitest';
import { refuseStateBehind } from '../../../src/connectors/state-behind.ts';
import { readTroubles } from '../../../src/inspect/troubles.ts';
import { openReader } from '../../../src/stores/open-store.ts';
import { metricsText } from '../../../src/ui/prometheus.ts';
import { until } from '../../support/cli.ts';
import { tempDir } from '../../support/files.ts';
import { overview } from '../../ui/overviews.ts';

const oneRow = {
  partitions: () => ['only'],
  read: (_: string, position = 0) => ({
    rows: position > 0 ? [] : [{ id: 7 }],
    position: 1,
    origin: { prefix: 'list:', numbers: 1 },
  }),
};

test.for([
  ['mapAsync', /^The call of .*mapAsync.* on the row \{ id: 7 \} from list:1$/],
  ['read', /^The read of the source "in", partition "only"/],
  ['partitions', /^The call of partitions of the source "in"$/],
  ['committed', /^The call of committed of the source "in"$/],
  ['open', /^The open of the sink "out"$/],
  ['write', /^The write of txid 1 \(1 row\) of the sink "out"$/],
  ['flush', /^The flush of the sink "out"$/],
] as const)(
  'a %s that hangs is named in the log and in the state, until it returns',
  async ([method, words]) => {
    const state = join(tempDir(), 'p.db');
    let release!: () => void;
    const released = new Promise<void>((resolve) => (release = resolve));
    const through = (name: string, call: (...all: any[]) => unknown = () => {}): any =>
      name === method ? (...all) => released.then(() => call(...all)) : call;
    const source = defineSource<unknown, number>({
      partitions: through('partitions', oneRow.partitions),
      read: through('read', oneRow.read),
      committed: through('committed'),
    });
    const write = through('write', (_rows, _delivery, context) => context.flushIn(0));
    const sink = defineSink({ open: through('open'), write, flush: through('flush') });
    const program = pipeline('p', (p) =>
      p
        .source('in', source)
        .mapAsync(
          through('mapAsync', (row) => row),
          { concurrency: 1 },
        )
        .sink('out', sink),
    );
    const notices: string[] = [];
    const conf = { 'topology.message.timeout.secs': 0.2 };
    const job = await start(program, { state, conf, follow: true, onNotice: (text) => notices.push(text) });
    const reader = await openReader(state);
    onTestFinished(() => job.stop().then(() => reader.close()));
    const hung = async (laterMs = 0) =>
      (await readTroubles(reader, await reader.counts(), Date.now() + laterMs)).hungCalls;

    await until(async () => (await hung()).length > 0);
    const hungCalls = await hung();
    const [{ call, component, ageMs }] = hungCalls;
    expect(call).toMatch(words);
    expect(notices.filter((text) => text.includes(`${call} has not returned after 200ms`))).toHaveLength(1);
    const seen = overview({ name: 'p', store: { hungCalls } });
    expect(metricsText(seen, null)).toContain(
      `\nleister_hung_call_seconds{pipeline="p",component="${component}"} ${ageMs / 1000}\n`,
    );
    expect(component).toMatch(/mapAsync|^source:in$|^sink:out$/);
    // As it would be after the run had died.
    expect(await hung(11_000)).toEqual([]);
    release();
    await until(async () => [...(await reader.notes()).keys()].every((key) => key === 'run'));
  },
);

test('a bad setting that a slow open finds stops the run before anything is read', async () => {
  let reads = 0;
  const source = defineSource({ ...oneRow, read: (...all) => (reads++, oneRow.read(all[0], all[1])) });
  const open = () =>
    new Promise((_, reject) => setTimeout(reject, 1200, new LeisterError('USAGE', 'No such table')));
  const program = pipeline('p', (p) => p.source('in', source).sink('out', defineSink({ open, write() {} })));
  const job = await start(program, { state: join(tempDir(), 'p.db') });
  await expect(job.done).rejects.toThrow('No such table');
  expect(reads).toBe(0);
});

test.for([0, 1])(
  'a state that lost commits is refused, though it went on while its sink was down (%d restarts)',
  async (restarts) => {
    const [state, older] = ['p.db', 'older.db'].map((name) => join(tempDir(), name));
    const target = { isDown: false, txid: 0 };
    const rows = pushSource<number>();
    const sink = defineSink({
      open(context) {
        if (target.isDown) throw new UnreachableError('It is down.');
        return refuseStateBehind(context, target.txid);
      },
      write: (_, { txid }) => void (target.txid = Math.max(target.txid, txid)),
    });
    const program = pipeline('p', (p) => p.source('in', rows).sink('out', sink));
    async function run(path: string, pushes: number) {
      const job = await start(program, { state: path, follow: true, onNotice() {} });
      for (let row = 0; row < pushes; row++) await rows.push([row]);
      return job;
    }
    await (await run(state, 1)).stop();
    copyFileSync(state, older);
    await (await run(state, 1)).stop();

    // The target has a txid 2, and the older state now makes another.
    target.isDown = true;
    let job = await run(older, 3);
    if (restarts > 0) job = await job.stop().then(() => run(older, 1));
    target.isDown = false;
    await expect(job.done).rejects.toMatchObject({ code: 'STATE_BEHIND' });

    // The state that lost nothing goes through the same.
    target.isDown = true;
    job = await run(state, 3);
    if (restarts > 0) job = await job.stop().then(() => run(state, 0));
    target.isDown = false;
    await until(() => target.txid === 5);
    await (await job.stop().then(() => run(state, 1))).stop();
    expect(target.txid).toBe(6);
  },
);

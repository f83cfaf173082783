// How a sink's task hands over a txid that is larger than a page.
import { join } from 'node:path';
import { defineSink, writeJsonl, type Sink } from 'leister';
import { expect, onTestFinished, test } from 'vitest';
import { SinkBolt } from '../../src/batch/commit/sink-bolt.ts';
import { defaultSettings } from '../../src/batch/settings.ts';
import { systemClock } from '../../src/io/system-clock.ts';
import { sharingSinks } from '../../src/run/pipeline/sharing.ts';
import { restoreStore, saveStore } from '../../src/testing/simulator/memory-store.ts';
import { commit, ownedStore } from '../stores/support.ts';
import { jsonlFile, tempDir } from '../support/files.ts';

const PARTS = [[1, 2], [3], [4, 5, 6]];

/** The task of a sink that is owed `PARTS` as txid 1, a page for each, and `[7]` as txid 2. */
async function taskOf(given: Sink<any>) {
  const store = await ownedStore();
  await commit(store, { outbox: PARTS.map((rows) => ({ sink: 'out', rows: JSON.stringify(rows) })) });
  await commit(store, { outbox: [{ sink: 'out', rows: '[7]' }] });
  const time = { nowMs: 0 };
  const clock = { ...systemClock, now: () => time.nowMs };
  const notices: any[] = [];
  const env = {
    store,
    clock,
    settings: { ...defaultSettings, batchBytes: 8 },
    notify: (one) => notices.push(one),
    stopSignal: new AbortController().signal,
  };
  const { sink } = sharingSinks({ sinks: [{ name: 'out', sink: given }] } as any).sinks[0]!;
  const bolt = new SinkBolt(env as any, 'p', 'out', sink);
  const closing = new AbortController();
  bolt.prepare(
    { registerMetric() {}, signal: closing.signal } as any,
    { ack: (tuple) => tuple.answer('ack'), fail: (tuple) => tuple.answer('fail') } as any,
  );
  onTestFinished(() => (closing.abort(), bolt.cleanup()));
  const send = (message: object) =>
    new Promise((answer) => bolt.execute({ values: { message }, answer } as any));
  const deliver = () => send({ kind: 'deliver', owner: 'me', occasion: 'end' });
  return { store, time, notices, deliver, pulse: () => send({ kind: 'pulse' }) };
}

async function all<T>(parts: AsyncIterable<T>) {
  const taken: T[] = [];
  for await (const part of parts) taken.push(part);
  return taken;
}

test('a large txid goes to writeParts, as often as it loops, and a small one to write', async () => {
  const calls: unknown[] = [];
  const { store, deliver } = await taskOf(
    defineSink({
      write: (rows, { txid }) => calls.push([txid, rows]),
      writeParts: async (parts, { txid }) => calls.push([txid, await all(parts), await all(parts)]),
    }),
  );
  expect(await deliver()).toBe('ack');
  expect(calls).toEqual([
    [1, PARTS, PARTS],
    [2, [7]],
  ]);
  expect(await store.nextDelivery('out')).toBeUndefined();
});

type Write = Sink<number>['write'];
const REPLACEMENTS: Record<string, (inner: Sink<number>, write: Write) => Sink<number>> = {
  'stands alone': (_, write) => ({ write }),
  'is spread over a sink': (inner, write) => ({ ...inner, write }),
  'is spread over a sink in defineSink': (inner, write) => defineSink({ ...inner, write }),
  'is assigned to a sink': (inner, write) => Object.assign(inner, { write }),
  'hides that of a prototype': (inner, write) => Object.assign(Object.create(inner), { write }),
  "is spread over the user's own writeParts": (inner, write) => ({
    ...defineSink({ ...inner, writeParts: () => expect.unreachable() }),
    write,
  }),
};

test.for(Object.entries(REPLACEMENTS))('a write that %s gets every txid whole', async ([, replace]) => {
  const path = join(tempDir(), 'out.jsonl');
  const inner = writeJsonl<number>(path);
  const { write, close } = inner;
  onTestFinished(close!);
  const sum: Write = (rows, ...rest) => write([rows.reduce((a, b) => a + b)], ...rest);
  expect(await (await taskOf(replace(inner, sum))).deliver()).toBe('ack');
  expect(jsonlFile(path)).toEqual([21, 7]);
});

type Task = Awaited<ReturnType<typeof taskOf>>;
const MISHAPS: Record<string, (store: Task['store']) => Promise<unknown>> = {
  'another task delivers the txid': (store) => store.updateSink('me', 'out', { delivered: 1 }),
  'a savepoint is restored': (store) => restoreStore(store, saveStore(store), 'restored'),
};

test.for(Object.entries(MISHAPS))('the parts end in a throw when %s', async ([, mishap]) => {
  const events: unknown[] = [];
  const task: Task = await taskOf({
    write: (rows) => events.push(rows),
    async writeParts(parts, _, context) {
      try {
        for await (const part of parts) await mishap(task.store).then(() => events.push(part));
      } catch {
        // A careless sink goes on as if it had them all.
        events.push('threw');
      }
      context.recordOnDelivery('done');
    },
    close: () => void events.push('closed'),
  });
  expect(await task.deliver()).toBe('fail');
  expect(events).toEqual([PARTS[0], 'threw', 'closed']);
  expect([await task.store.sinkMark('out'), task.notices]).toEqual([undefined, []]);
});

test('a pulse is acked only while the parts of a txid keep being taken', async () => {
  const answers: unknown[] = [];
  const pulseAfter = async (ms: number) => {
    task.time.nowMs += ms;
    answers.push(await task.pulse());
  };
  const task: Task = await taskOf({
    write: () => pulseAfter(0),
    async writeParts(parts) {
      for await (const part of parts) await pulseAfter(defaultSettings.timeoutMs + (part[0] === 3 ? 1 : 0));
    },
  });
  expect([await task.pulse(), await task.deliver(), await task.pulse()]).toEqual(['fail', 'ack', 'fail']);
  // The last is of the next txid's write, which has only just begun.
  expect(answers).toEqual(['ack', 'fail', 'ack', 'ack']);
});

test("a sink's own pulse counts as a part taken", async () => {
  const answers: unknown[] = [];
  const task: Task = await taskOf({
    writeParts() {},
    async write(_rows, _delivery, context) {
      context.pulse();
      for (const ms of [defaultSettings.timeoutMs, 1]) {
        task.time.nowMs += ms;
        answers.push(await task.pulse());
      }
    },
  });
  expect(await task.deliver()).toBe('ack');
  expect(answers).toEqual(['ack', 'fail']);
});

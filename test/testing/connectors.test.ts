// A sound source and a sound sink, each with one flaw at a time. Every flaw must break the rule that is named for it.
import { setImmediate as turn } from 'node:timers/promises';
import { LeisterError } from 'leister';
import { checkSink, checkSource } from 'leister/testing';
import { beforeEach, expect, test } from 'vitest';
import { printed } from './printed.ts';

let lines: string[];
beforeEach(() => void (lines = printed()));

const inputWith = (flaw: string) => () => {
  const log: any[] = [];
  const listeners = new Set<() => void>();
  let [deleted, instances, groups] = [0, 0, 0];
  const source = (): any => {
    const name = flaw === 'names its partition anew' ? `log-${++instances}` : 'log';
    let [cursor, furthest, isClosed, end] = [0, 0, false, -1];
    const kept = { at: 0 };
    return {
      replayable: !['deletes what was read ahead', 'deletes in read'].includes(flaw),
      partitions: () => (flaw === 'lists a partition twice' ? [name, name] : [name]),
      async read(_, position, limit, { follow }) {
        if (isClosed && flaw === 'stays closed') throw new Error('The connection is closed');
        if (flaw === 'hangs') await new Promise(() => {});
        let from = position?.at ?? 0;
        if (flaw === 'has a cursor of its own') from = cursor;
        if (flaw === 'seeks and then reads') {
          cursor = from;
          await turn();
          from = cursor;
        }
        if (flaw === 'goes by a shared time') from += from % 2;
        if (flaw !== 'looks for the end once' || end < 0 || !follow) end = log.length;
        from = Math.max(from, deleted);
        const rows = log.slice(from, flaw === 'ignores its limit' ? end : Math.min(end, from + limit));
        const at = (cursor = from + rows.length);
        furthest = Math.max(furthest, at);
        if (flaw === 'deletes in read') deleted = at;
        if (flaw === 'never rests') return { rows, position: { at, polls: (position?.polls ?? 0) + 1 } };
        if (rows.length === 0) return { rows, position: flaw === 'starts again at the end' ? {} : position };
        if (flaw === 'gives no position') return { rows };
        if (flaw === 'has a function in its position') return { rows, position: { at, next() {} } };
        if (flaw === 'changes an immutable position')
          return { rows, position: Object.assign(kept, { at }), immutable: true };
        return { rows, position: { at: flaw === 'stops one short' && rows.length > 1 ? at - 1 : at } };
      },
      committed(_, { at }) {
        if (flaw === 'deletes what is committed') deleted = Math.max(deleted, at);
        if (flaw === 'deletes what was read ahead') deleted = Math.max(deleted, furthest);
      },
      async wait() {
        if (flaw === 'subscribes late') await turn();
        await new Promise<void>((resolve) => listeners.add(resolve));
      },
      check() {
        if (flaw === 'takes a row in check') deleted++;
        if (flaw === 'makes a group in check') groups++;
      },
      close: () => void (isClosed = true),
    };
  };
  const add = (rows) => (log.push(...rows), listeners.forEach((wake) => wake()));
  return { source, add, contents: () => ({ groups }) };
};

test('a sound source is held to every rule', async () => {
  expect(await checkSource(inputWith(''))).toEqual({ passed: expect.any(Array), skipped: [] });
  expect(lines).toEqual([]);
});

test.for([
  ['lists a partition twice', 'read', 'distinct strings'],
  ['hangs', 'read', 'read() has not settled'],
  ['gives no position', 'read', 'without a new position'],
  ['has a function in its position', 'read', 'cannot be stored'],
  ['starts again at the end', 'read', 'doubled'],
  ['stops one short', 'read', '1 row doubled ({ id: 12 })'],
  ['never rests', 'read', 'keeps moving'],
  ['ignores its limit', 'limit', '12 rows for a limit of 1'],
  ['goes by a shared time', 'limit', 'missing ({ id: 2 }'],
  ['changes an immutable position', 'limit', 'immutable'],
  ['has a cursor of its own', 'read twice', 'missing'],
  ['deletes in read', 'read twice', 'missing'],
  ['seeks and then reads', 'read at once', 'missing'],
  ['names its partition anew', 'resume', 'doubled'],
  ['deletes what was read ahead', 'resume', 'missing'],
  ['deletes what is committed', 'rewind', 'replayable: false'],
  ['stays closed', 'reopen', 'The connection is closed'],
  ['looks for the end once', 'follow', '3 rows missing'],
  ['subscribes late', 'wait', 'wait() has not settled'],
  ['takes a row in check', 'check', 'missing'],
  ['makes a group in check', 'check', 'from { groups: 0 } to { groups: 1 }'],
])('a source that %s breaks the rule "%s"', async ([flaw, rule, finding]) => {
  const waitsItOut = /hangs|once|late/.test(flaw);
  const error = await checkSource(inputWith(flaw), { timeout: waitsItOut ? 50 : '1m' }).catch(
    (error) => error,
  );
  expect(error.code).toBe('CONTRACT_BROKEN');
  expect(error.message.split('\n\n').find((text) => text.startsWith(`"${rule}": `))).toContain(finding);
});

/** Rows are staged with their txid, and shown by a flush. */
const targetWith = (flaw: string) => () => {
  const [shown, staged, txids] = [[] as any[], [] as any[], new Map<string, number>()];
  let refused: number | undefined;
  const sink = (): any => {
    const [memory, buffer] = [new Map<string, number>(), [] as any[]];
    let isClosed = false;
    const keyOf = ({ lineage }, context) =>
      (flaw === 'ignores the lineage'
        ? ''
        : flaw === 'takes the lineage from its context'
          ? context.lineage
          : lineage) + (flaw === 'ignores its name' ? '' : context.name);
    const record = /in memory$|once, in open/.test(flaw) ? memory : txids;
    async function write(rows, delivery, context) {
      if (isClosed && flaw === 'stays closed') throw new Error('The pool has ended');
      const key = keyOf(delivery, context);
      const last = flaw === 'keeps its txid in the mark' ? context.mark : record.get(key);
      if (delivery.txid <= (last ?? 0) && flaw !== 'never skips') return;
      if (flaw === 'looks before it locks') await turn();
      const note = () => [memory, txids].forEach((one) => one.set(key, delivery.txid));
      if (flaw === 'records the txid first') note();
      const bad = rows.findIndex(({ id }) => id === refused);
      if (bad >= 0 && flaw === 'has no transaction') shown.push(...rows.slice(0, bad));
      if (bad >= 0 && flaw === 'swallows an error') return;
      if (bad >= 0) throw new Error('Refused');
      note();
      if (flaw === 'drops equal rows') rows = [...new Map(rows.map((row) => [row.id, row])).values()];
      if (flaw === 'sorts its rows') rows.sort((a, b) => a.id - b.id);
      (flaw === 'holds rows in a buffer' ? buffer : staged).push(
        ...rows.slice(0, flaw === 'cuts a long txid' ? 1000 : undefined),
      );
      context.recordOnDelivery(flaw === 'has a function in its mark' ? { write } : delivery.txid);
      if (flaw !== 'asks for no flush') context.flushIn(1000);
    }
    const flush = (context) => void (context?.pulse(), shown.push(...staged.splice(0), ...buffer.splice(0)));
    return {
      async open(context) {
        const last = txids.get(keyOf(context, context)) ?? 0;
        if (last > (await context.committedTxid()) && flaw !== 'takes an older state')
          throw new LeisterError('STATE_BEHIND', 'The state is behind.');
        if (flaw === 'reads its txids once, in open') for (const [key, txid] of txids) memory.set(key, txid);
        if (flaw !== 'leaves staged rows') flush(context);
      },
      write,
      async writeParts(parts, delivery, context) {
        const rows: any[] = [];
        try {
          for await (const part of parts) {
            if (flaw === 'records each part') await write(part, delivery, context);
            rows.push(...part);
          }
        } catch (error) {
          if (flaw !== 'takes a broken loop for whole') throw error;
        }
        await write(rows, delivery, context);
      },
      flush: flaw === 'has no flush' ? undefined : flush,
      check: () => void (flaw === 'writes in check' && txids.set('probe', 0)),
      close: () => void ((isClosed = true), shown.push(...buffer.splice(0))),
    };
  };
  const refuse = (id: number) => ((refused = id), () => (refused = undefined));
  return { sink, rows: () => shown, refuse, contents: () => [...txids] };
};

test('a sound sink is held to every rule', async () => {
  expect(await checkSink(targetWith(''))).toEqual({ passed: expect.any(Array), skipped: [] });
  expect(lines).toEqual([]);
});

const SINK_FLAWS = [
  ['sorts its rows', 'write', 'comes before'],
  ['cuts a long txid', 'write', '1995 rows missing'],
  ['asks for no flush', 'write', '3 rows missing'],
  ['has no flush', 'write', 'calls flushIn, but has no "flush"'],
  ['has a function in its mark', 'write', 'cannot be stored'],
  ['drops equal rows', 'equal rows', '2 rows missing'],
  ['stays closed', 'reopen', 'The pool has ended'],
  ['never skips', 'redelivery', '4 rows doubled'],
  ['keeps its txid in memory', 'crash', 'doubled'],
  ['keeps its txid in the mark', 'crash', 'doubled'],
  ['ignores the lineage', 'lineage', '1 row missing ({ id: 3 })'],
  ['takes the lineage from its context', 'lineage', 'doubled ({ id: 2 })'],
  ['takes an older state', 'state behind', 'A state at txid 1'],
  ['ignores its name', 'neighbours', 'The state is behind'],
  ['reads its txids once, in open', 'superseded', 'doubled'],
  ['looks before it locks', 'rivals', 'doubled'],
  ['has no transaction', 'failed write', 'not expected'],
  ['records the txid first', 'failed write', '2000 rows missing'],
  ['swallows an error', 'failed write', 'the write resolved'],
  ['records each part', 'parts', 'missing'],
  ['takes a broken loop for whole', 'failed parts', 'writeParts resolved'],
  ['holds rows in a buffer', 'flush', '3 rows missing'],
  ['leaves staged rows', 'flush', '3 rows missing'],
  ['writes in check', 'check', 'changed the contents'],
];

test.for(SINK_FLAWS)('a sink that %s breaks the rule "%s"', async ([flaw, rule, finding]) => {
  const others = SINK_FLAWS.map(([, other]) => other).filter((other) => other !== rule);
  const skip = Object.fromEntries([...others, 'refused part'].map((one) => [one, 'It takes time.']));
  const error = await checkSink(targetWith(flaw), { skip }).catch((error) => error);
  expect(error).toMatchObject({ code: 'CONTRACT_BROKEN', rules: expect.arrayContaining([rule]) });
  expect(error.message.split('\n\n').find((text) => text.startsWith(`"${rule}": `))).toContain(finding);
});

test('a sink that is at least once passes only by saying so, and what was not checked is printed', async () => {
  const webhook = () => {
    const got: unknown[] = [];
    return { sink: () => ({ write: (rows) => void got.push(...rows) }), rows: () => got };
  };
  await expect(checkSink(webhook)).rejects.toThrow(
    /"redelivery".*\n {2}Found: .*\n {2}To mend it: Record the txid/,
  );
  const { passed } = await checkSink(webhook, { atLeastOnce: true, skip: { reopen: 'it has no close.' } });
  expect(passed).toEqual(['write', 'equal rows', 'neighbours', 'side by side']);
  expect(lines.join()).toMatch(/"redelivery", "crash", .* were not checked: the sink is at least once/);
  expect(lines.join()).toContain('"reopen" was not checked: it has no close.');
});

test('misuse is named, and a check of no rule is no pass', async () => {
  const { passed } = await checkSource(inputWith(''));
  const skip = Object.fromEntries(passed.map((rule) => [rule, 'why not']));
  await expect(checkSource(inputWith(''), { skip })).rejects.toThrow('held to no rule');
  await expect(checkSource(inputWith(''), { skip: { rewnd: 'x' } })).rejects.toThrow('Did you mean "rewind"');
  await expect(checkSource(inputWith(''), { row: () => 1 })).rejects.toThrow('another row for each number');
  await expect(checkSink({ write() {} } as any)).rejects.toThrow(
    'takes a function that gives a new { sink, rows }',
  );
  await expect(checkSink(() => ({ sink: {}, rows() {} }) as any)).rejects.toThrow('"sink" is not a function');
  await expect(checkSink(targetWith(''), { exclusive: 1 } as any)).rejects.toThrow('true or false');
});

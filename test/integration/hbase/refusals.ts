import { writeHBase } from 'leister/hbase';
import { describe, expect, test } from 'vitest';
import { inParts } from '../../../src/testing/connectors/sink-bench.ts';
import { freePorts } from '../servers/ports.mjs';
import { changesTo, hbase, PASSWORD, proxy, type Change } from './support.ts';

async function checked(options: object, notices: string[] = []) {
  const sink = writeHBase({ url: hbase.url, table: 'none', family: 'f', key: ['id'], ...options });
  const context = {
    pipeline: 'p',
    name: 'out',
    lineage: 'new',
    mark: undefined,
    committedTxid: async () => 0,
  };
  await sink.check!({ ...context, notice: (text) => void notices.push(text) });
}
const failure = (code: string, message: RegExp) => ({ code, message: expect.stringMatching(message) });

describe('writeHBase refuses', () => {
  test.each([
    [{ url: `http://a:${PASSWORD}@127.0.0.1` }, /write it as hbase:/],
    [{ url: `hbase://a:${PASSWORD}/x@127.0.0.1` }, /%2F/],
    [{ url: 'hbase://127.0.0.1?table=t' }, /no parameter "table"/],
    [{ url: 'hbase://a@127.0.0.1?passwordEnv=LEISTER_UNSET' }, /is not set/],
    [{ table: 'a/schema' }, /not the name of an HBase table/],
    [{ family: undefined }, /takes as family/],
    [{ key: 'id' }, /takes as key an array/],
    [{ deleted: true }, /takes as deleted a function/],
    [{ famly: 'f' }, /Did you mean "family"/],
  ])('the options %j', async (options, message) => {
    const error = await checked(options).catch((error: Error) => error);
    expect(error).toMatchObject(failure('USAGE', message));
    expect(error!.message).not.toContain(PASSWORD);
  });

  test('a table that cannot take its rows, and warns of one that may lose or keep some', async () => {
    const [table, frozen] = await Promise.all([
      hbase.newTable({ f: {}, fresh: { NEW_VERSION_BEHAVIOR: 'true' } }, { DURABILITY: 'SKIP_WAL' }),
      hbase.newTable({ f: {} }, { READONLY: 'true' }),
    ]);
    const deleted = () => false;
    for (const [options, message] of [
      [{}, /no such table.*create 'none', 'f'/],
      [{ table: 'no:ne' }, /no such table/],
      [{ table, family: 'fesh' }, /no column family "fesh". Did you mean "fresh"/],
      [{ table, family: 'fresh', deleted }, /NEW_VERSION_BEHAVIOR/],
      [{ table: frozen }, /READONLY/],
    ] as const)
      await expect(checked(options)).rejects.toMatchObject(failure('BAD_TABLE', message));
    await changesTo(table).state.run({ 1: [{ id: 1, n: 1 }] });
    const notices: string[] = [];
    await checked({ table, deleted }, notices);
    expect(notices).toEqual([
      expect.stringContaining('SKIP_WAL'),
      expect.stringContaining('will not delete them'),
    ]);
  });

  test('a row that HBase could not hold, before it writes any of the txid, and a table that has gone', async () => {
    const table = await hbase.newTable();
    const { state, sink } = changesTo(table);
    const good = [{ id: 'a', n: 'long'.padEnd(2 ** 21) }];
    for (const [row, message, options] of [
      [{ id: null, n: 1 }, /key "id" is missing or null/],
      [{ id: '', n: 1 }, /key has 0 bytes/],
      [{ id: 'x'.repeat(32_768), n: 1 }, /key has 32768 bytes/],
      [{ id: { a: 1 }, n: 1 }, /is an object/],
      [
        { id: 'a\0', n: 1, m: 1 },
        /zero byte/,
        { key: ['id', 'k'], row: (row: Change) => ({ ...row, k: 1 }) },
      ],
      [{ id: 1 }, /a field besides its key/],
      [{ id: 1, n: '\ud800' }, /"n" has a lone surrogate/],
      [{ id: 1, n: new Date(NaN) }, /"n" is an invalid date/],
      [{ id: 1, n: new Map() }, /"n" is Map.*no form in a cell/],
      [{ id: 1, n: 1 }, /"deleted" must give true or false/, { deleted: async () => false }],
    ] as [Change, RegExp, object?][]) {
      const writing = state.process({ sink: sink(options) }).write(1, inParts([...good, row], 1));
      await expect(writing).rejects.toMatchObject(failure('BAD_ROW', message));
    }
    await expect(state.run({ 1: [{ id: 'b', n: 1, large: Buffer.alloc(11e6) }] })).rejects.toMatchObject(
      failure('BAD_ROW', /the cell 'f:large' of the row 'b' has 11000000 bytes/),
    );
    expect(await hbase.rows(table)).toEqual({});
    const process = state.process();
    await process.write(1, [{ id: 'b', n: 1 }]);
    expect(await hbase.rows(table)).toEqual({ b: { 'f:n': '1' } });
    await hbase.request('DELETE', `${table}/schema`);
    await expect(process.write(2, [{ id: 'c', n: 1 }])).rejects.toMatchObject(
      failure('HBASE_REFUSED', /TableNotFound/),
    );
  });

  test('what waiting cannot mend, waits out the rest, and shows no password', async () => {
    let status = 0;
    const url = await proxy(() => status);
    const [unused] = await freePorts(1);
    for (const [given, answer, code, message] of [
      [url.replace(PASSWORD, `${PASSWORD}x`), 0, 'HBASE_REFUSED', /user and password/],
      [url.replace('hbase:', 'hbases:'), 0, 'HBASE_REFUSED', /HTTPS port with hbases/],
      [`${url}/table`, 0, 'HBASE_REFUSED', /Check the URL's port and path/],
      [url, 403, 'HBASE_REFUSED', /rights/],
      [url, 302, 'HBASE_REFUSED', /Check the URL's port and path/],
      [url, 200, 'HBASE_REFUSED', /Check the URL's port and path/],
      [url, 429, 'UNREACHABLE', /status 429/],
      [url, 502, 'UNREACHABLE', /status 502/],
      [url.replace(/:\d+\//, `:${unused}/`), 0, 'UNREACHABLE', /ECONNREFUSED/],
    ] as const) {
      status = answer;
      const error = await checked({ url: given }).catch((error: Error) => error);
      expect(error).toMatchObject(failure(code, message));
      expect(error!.message).not.toContain(PASSWORD);
    }
  });
});

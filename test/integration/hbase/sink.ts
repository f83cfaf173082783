import fc from 'fast-check';
import { writeHBase } from 'leister/hbase';
import { checkSink } from 'leister/testing';
import { describe, expect, test } from 'vitest';
import { inParts } from '../../../src/testing/connectors/sink-bench.ts';
import { changesTo, hbase, textOf, type Change } from './support.ts';

describe('writeHBase', () => {
  test('it keeps the contract of a sink', async () => {
    // Every version is kept and read, so that a row which is written twice shows twice.
    const table = await hbase.newTable({ f: { VERSIONS: '100' } });
    let targets = 0;
    const { skipped } = await checkSink(
      () => {
        const target = `t${++targets}`;
        const given = new Map<number, number>();
        const row = ({ id }: { id: number }) => {
          if (!given.has(id)) given.set(id, given.size);
          return { target, id, copy: id };
        };
        return {
          sink: () => writeHBase({ url: hbase.url, table, family: 'f', key: ['target', 'id'], row }),
          async rows() {
            const range = `startrow=${target}%00&endrow=${target}%01&maxversions=100`;
            const { Row } = await hbase.request('GET', `${table}/*?${range}`);
            // The rows of one request have one timestamp, and no order but that in which they were given.
            return Row.flatMap(({ Cell }) =>
              Cell.map(({ $, timestamp }) => ({ id: Number(textOf($)), timestamp })),
            )
              .sort((a, b) => a.timestamp - b.timestamp || given.get(a.id)! - given.get(b.id)!)
              .map(({ id }) => ({ id }));
          },
          contents: async () => [
            await hbase.request('GET', ''),
            await hbase.rows('leister_deliveries').catch(() => {}),
          ],
        };
      },
      { skip: { 'equal rows': 'it upserts by key' } },
    );
    expect(skipped.map(({ rule }) => rule)).toEqual(['equal rows', 'failed write', 'refused part', 'flush']);
  });

  test('values and keys have the documented bytes, and no key means anything to the gateway', async () => {
    const table = await hbase.newTable({ f: {}, other: {} });
    const { state } = changesTo(table);
    const cells = async () =>
      Object.fromEntries(
        (await hbase.request('GET', `${table}/*`)).Row.map(({ key, Cell }) => [
          atob(key),
          Object.fromEntries(Cell.map(({ column, $ }) => [atob(column), atob($)])),
        ]),
      );
    const values = {
      ...{
        text: 'é\0"',
        empty: '',
        none: null,
        absent: undefined,
        sum: 0.1 + 0.2,
        big: 1e21,
        nan: NaN,
        yes: true,
      },
      ...{ long: 2n ** 64n, at: new Date(0), bytes: Uint8Array.of(9, 0, 255).subarray(1), 'a:b': -1 },
      json: { list: [1, 2n ** 64n, null], at: new Date(0) },
    };
    const written = {
      ...{
        'f:text': '\xc3\xa9\0"',
        'f:empty': '',
        'f:none': '',
        'f:sum': '0.30000000000000004',
        'f:big': '1e+21',
      },
      ...{
        'f:nan': 'NaN',
        'f:yes': 'true',
        'f:long': '18446744073709551616',
        'f:at': '1970-01-01T00:00:00.000Z',
      },
      ...{ 'f:bytes': '\0\xff', 'f:a:b': '-1' },
      'f:json': '{"list":[1,18446744073709551616,null],"at":"1970-01-01T00:00:00.000Z"}',
    };
    const odd = [
      'schema',
      'scanner',
      'exists',
      'multiget',
      '*',
      'a*',
      'a,b',
      'a/b',
      '..',
      '%2F',
      '+ ?#',
      '\xff\0',
    ];
    const ids = odd.map((id) => Buffer.from(id, 'latin1'));
    await state.run({ 1: [{ id: 7, ...values }, ...ids.map((id) => ({ id, n: 1 }))] });
    expect(await cells()).toEqual({
      7: written,
      ...Object.fromEntries(odd.map((id) => [id, { 'f:n': '1' }])),
    });

    const pair = { key: ['id', 'at'], family: 'other' };
    await changesTo(table, pair).state.run({ 1: [{ id: 'é', at: new Date(0), n: 2 }] });
    await changesTo(table, { family: 'other' }).state.run({ 1: [{ id: 7, n: 3 }] });
    await state.run({ 2: [7, ...ids].map((id) => ({ id, gone: true })) });
    expect(await cells()).toEqual({
      7: { 'other:n': '3' },
      ['\xc3\xa9\0' + '1970-01-01T00:00:00.000Z']: { 'other:n': '2' },
    });
  });

  test('puts and deletions take effect in order, within a request, across requests and across txids', async () => {
    const table = await hbase.newTable();
    const process = changesTo(table).state.process();
    const id = fc.nat(7).map((n) => `k${n}`);
    // The long values end a request every dozen rows or so.
    const value = fc.oneof(
      fc.nat(),
      fc.nat(),
      fc.nat().map((n) => String(n).padEnd(300_000)),
    );
    const change = fc.oneof(
      fc.record({ id, gone: fc.constant(true) }),
      fc.record({ id, a: value }),
      fc.record({ id, b: fc.nat() }),
    );
    const model: Record<string, Record<string, string>> = {};
    const deliveries = fc.sample(fc.array(change, { minLength: 60, maxLength: 120 }), {
      numRuns: 6,
      seed: 1,
    });
    for (const [index, rows] of deliveries.entries()) {
      for (const { id, gone, ...fields } of rows as (Change & { id: string })[]) {
        if (gone) delete model[id];
        for (const name in fields) (model[id] ??= {})[`f:${name}`] = String(fields[name]);
      }
      await process.write(index + 1, index % 2 ? inParts<Change>(rows, 7) : rows);
      expect(await hbase.rows(table)).toEqual(model);
    }
  });

  test("a row replaces what another program wrote before it, and outlasts a family's TTL as any other", async () => {
    const table = await hbase.newTable({ f: { TTL: '3600' } });
    const Row = ['a', 'b'].map((key) => ({
      key: btoa(key),
      Cell: [{ column: btoa('f:n'), $: btoa('theirs') }],
    }));
    await hbase.request('PUT', `${table}/row`, { Row });
    await changesTo(table).state.run({
      1: [
        { id: 'a', n: 1 },
        { id: 'b', gone: true },
      ],
    });
    expect(await hbase.rows(table)).toEqual({ a: { 'f:n': '1' } });
  });
});

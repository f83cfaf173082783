import { describe, expect, test } from 'vitest';
import { isMariaDb, opened, server } from './support.ts';

const MARCH_1 = Date.UTC(2024, 2, 1);

/** A value, and what the column then shows, what it shows after a warning, or what the refusal says. */
type Case = [value: unknown, outcome: string | null | { warned: string } | RegExp];

// prettier-ignore
const TYPES: [type: string, cases: Case[], shown?: string][] = [
  ['int', [
    [-7, '-7'], ['012', '12'], ['1.00', '1'], ['1e3', '1000'], [true, '1'], [null, null], [1.5, /fraction/],
    ['2.5', /fraction/], [1e-7, /fraction/], [2 ** 31, /Out of range/], ['12abc', /no number/], ['', /no number/],
    ['0x10', /no number/], [NaN, /no number/], [new Date(0), /no number/], [[1], /no number/], [1e300, /range/],
  ]],
  ['int AUTO_INCREMENT, KEY (v)', [[0, '0'], [null, /is null/]]],
  ['tinyint unsigned', [[255, '255'], [256, /Out of range/], [-1, /Out of range/]]],
  ['bigint', [
    [2n ** 63n - 1n, '9223372036854775807'], ['-9007199254740993', '-9007199254740993'], [2n ** 63n, /Out of range/],
  ]],
  ['bigint unsigned', [[2n ** 64n - 1n, '18446744073709551615'], [2n ** 64n, /Out of range/]]],
  ['decimal', [[12, '12'], [12.34, /fraction/]]],
  ['decimal(65,30)', [
    [10n ** 34n + 1n, `1${'0'.repeat(33)}1.${'0'.repeat(30)}`], [-1.5e-7, `-0.00000015${'0'.repeat(22)}`],
    [`0.${'123'.repeat(10)}`, `0.${'123'.repeat(10)}`], [10n ** 35n, /range/],
  ]],
  ['decimal(5,2)', [
    [19.99, '19.99'], ['.5', '0.50'], [0.1 + 0.2, { warned: '0.30' }], [-1.005, { warned: '-1.01' }],
    [-0.001, { warned: '0.00' }], [999.995, /Out of range/], [1000, /Out of range/], [Infinity, /no number/],
  ]],
  ['double', [[0.1 + 0.2, '0.30000000000000004'], ['1.5', '1.5'], [2n ** 53n + 1n, { warned: '9.007199254740992e15' }], [NaN, /no number/]]],
  ['double(6,1)', [[1.5, '1.5'], [1.26, { warned: '1.3' }]]],
  ['float', [[0.1, '0.1'], [2 ** 24 + 1, { warned: '16777200' }], [1234567.89, { warned: '1234570' }], [1e39, /Out of range/]]],
  ['bit(64)', [[true, '1'], ['5', '5'], [2n ** 64n - 1n, '18446744073709551615'], [-1, /is not from 0/]], 'v + 0'],
  ['year', [[2024, '2024'], [24, /is not from 1901/]]],
  ['date', [
    [MARCH_1, '2024-03-01'], [MARCH_1 - 1, { warned: '2024-02-29' }], [new Date(MARCH_1), '2024-03-01'], ['2024-03-01', '2024-03-01'],
    [20240301, /digits or epoch/], ['2023-02-29', /no time/], ['0000-00-00', /no time/], ['1/3/24', /no time/],
  ]],
  ['datetime', [
    [MARCH_1, '2024-03-01 00:00:00'], [BigInt(MARCH_1), '2024-03-01 00:00:00'], ['2024-03-01 12:30', '2024-03-01 12:30:00'],
    [MARCH_1 - 1, { warned: '2024-02-29 23:59:59' }], [new Date(NaN), /no time/], [MARCH_1 * 1000, /no time/], [true, /no time/],
  ]],
  ['datetime(6)', [
    ['2024-03-01T00:00:00.123456-05:30', '2024-03-01 05:30:00.123456'], [-1, '1969-12-31 23:59:59.999000'],
    ['2024-03-01T00:00:00.1234567Z', { warned: '2024-03-01 00:00:00.123456' }],
  ]],
  ['timestamp(3) NOT NULL', [
    [MARCH_1 + 1, '1709251200.001'], ['2024-03-01T00:00:00Z', '1709251200.000'], [null, /is null/],
    [-1000, /Incorrect datetime/], [0, /Incorrect datetime/], [Date.UTC(2200, 0), /Incorrect datetime/],
  ], 'unix_timestamp(v)'],
  ['time(1)', [
    ['15:00', '15:00:00.0'], ['-100:00:01.5', '-100:00:01.5'], ['00:00:00.99', { warned: '00:00:00.9' }], [1500, /no TIME/],
    ['900:00:00', /Incorrect time/],
  ]],
  ['varchar(3)', [['😀😀😀', '😀😀😀'], [1.5, '1.5'], ['four', /too long/], ['abc ', /too long/], ['\ud800', /lone surrogate/], [Buffer.of(1), /is bytes/]]],
  ['tinytext', [[new Date(0), '1970-01-01T00:00:00.000Z'], [{ a: [1n] }, '{"a":[1]}'], ['é'.repeat(128), /too long|Incorrect string/]]],
  ['text CHARACTER SET utf8mb3', [['中', '中'], ['😀', /Incorrect string/]]],
  ['text CHARACTER SET latin1', [['é', 'é'], ['中', /Incorrect string/]]],
  ["enum('a', '7')", [['a', 'a'], [7, '7'], [1, /is not in/], ['2', /is not in/], ['b', /truncated/]]],
  ["set('a', 'b')", [[['b', 'a'], 'a,b'], [3, /is not in/], ['c', /truncated/]]],
  ['blob', [[Uint8Array.of(0, 255), '00FF'], ['é', 'C3A9'], [Buffer.of(), '']], 'hex(v)'],
  ['binary(2)', [[Buffer.of(1, 2), '0102'], [Buffer.of(1), /exactly 2/]], 'hex(v)'],
  ['json', [
    [{ a: [2n ** 64n - 1n, 'é"\\'], b: undefined }, '{"a":[18446744073709551615,"é\\"\\\\"]}'], ['[1]', '"[1]"'],
    [new Set([new Date(0)]), '["1970-01-01T00:00:00.000Z"]'], [[NaN], /no form in JSON/], [new Map(), /no form in JSON/],
  ], "replace(v, ' ', '')"],
];

describe('values', () => {
  test.for(TYPES)(
    'a %s column takes a value exactly, warns or refuses',
    async ([type, cases, shown = 'v']) => {
      const { options, t } = await server.newTable(`n int, v ${type}`);
      for (const [n, [v, outcome]] of cases.entries()) {
        const write = await opened(options, { name: `sink ${n}` });
        const refusal = await write({ n, v }, { n, v }).then(
          () => {},
          (error) => error,
        );
        const found = await server.query(
          `SELECT DISTINCT CAST(${shown} AS CHAR) AS v FROM ${t} WHERE n = ${n}`,
        );
        const result = { n, found, refusal: refusal?.message, notices: write.notices };
        if (outcome instanceof RegExp) {
          expect.soft(result).toMatchObject({ n, found: [], refusal: expect.stringMatching(outcome) });
          expect.soft(refusal?.message).toMatch(new RegExp(`["'\`]v["'\`].* The row is \\{ n: ${n},`));
        } else if (typeof outcome === 'object' && outcome) {
          const notices = [expect.stringMatching(/column "v" of .* keeps less than it is given/)];
          expect.soft(result).toEqual({ n, found: [{ v: outcome.warned }], notices });
        } else expect.soft(result).toEqual({ n, found: [{ v: outcome }], notices: [] });
      }
    },
  );

  test('JSON keeps all the digits of a bigint, or refuses it', async () => {
    const { options, t } = await server.newTable('v json');
    const written = (await opened(options))({ v: [2n ** 64n + 1n] });
    await (isMariaDb ? written : expect(written).rejects.toThrow('more than 64 bits'));
    expect(await server.query(`SELECT v FROM ${t}`)).toEqual(
      isMariaDb ? [{ v: '[18446744073709551617]' }] : [],
    );
  });

  test('a key is never rounded into another', async () => {
    const { options } = await server.newTable('at datetime, price decimal(5,2), PRIMARY KEY (at, price)');
    const write = await opened({ ...options, key: ['at', 'price'] });
    await expect(write({ at: 1500, price: 1 })).rejects.toThrow(/field "at".*key of another row/);
    await expect(write({ at: 1000, price: 1.001 })).rejects.toThrow(/field "price".*key of another row/);
  });
});

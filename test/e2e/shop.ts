// How to run programs/shop.mjs, and what its sinks must then hold.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { jsonlFile } from '../support/files.ts';

/** With `limitMb`, few orders spill as many would. */
export const shopArgs = (folder: string, orders: number, transactions: number, limitMb?: number) => [
  join(import.meta.dirname, 'programs/shop.mjs'),
  ...[`folder=${folder}`, `orders=${orders}`, `transactions=${transactions}`].flatMap((arg) => [
    '--arg',
    arg,
  ]),
  ...(limitMb ? ['cache', 'batch'] : []).flatMap((name) => ['--conf', `leister.${name}.mb=${limitMb}`]),
];

/** After runs that have each read one more transaction. */
export function expectShop(folder: string, orders: number, transactions: number) {
  const totals = (n) => ({ orders: n, cents: (n * (n - 1)) / 2, most: n - 1 });
  const [all, half] = [totals(orders), totals(orders / 2)];
  const steps = [
    { first: 0, countries: [null, 'DE'], revenue: [['DE', null, all]] },
    {
      first: 0,
      countries: ['DE', 'FR'],
      revenue: [
        ['DE', all, null],
        ['FR', null, all],
      ],
    },
    { first: orders / 2, countries: ['FR', null], revenue: [['FR', all, half]] },
  ];
  const moves = readFileSync(join(folder, 'moves.jsonl'), 'utf8').split('\n');
  const changes = jsonlFile(join(folder, 'revenue.jsonl')).map(({ key, before, after }) => [
    key,
    before,
    after,
  ]);
  for (const { first, countries, revenue } of steps.slice(0, transactions)) {
    const expected = Array.from({ length: orders - first }, (_, n) =>
      JSON.stringify([first + n, ...countries]),
    );
    expect(moves.splice(0, expected.length).sort().join() === expected.sort().join()).toBe(true);
    expect(changes.splice(0, revenue.length).sort()).toEqual(revenue);
  }
  expect([moves, changes]).toEqual([[''], []]);
}

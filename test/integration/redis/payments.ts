// Input for payments.mjs, and what it must lead to.
import { join } from 'node:path';
import fc from 'fast-check';
import { expect } from 'vitest';
import { objectOf, type Server } from './support.ts';

export const runPayments = (url: string, state: string, ...more: string[]) => [
  ...['run', join(import.meta.dirname, 'payments.mjs'), '--arg', `url=${url}`, '--state', state],
  ...more,
];

export function payments(server: Server) {
  const all: { account: string; cents: number }[] = [];
  const payment = fc.record({
    account: fc.nat(40).map((n) => `a${n}`),
    cents: fc.integer({ min: -999, max: 99_999 }),
  });
  return {
    all,
    delivered: () => server.send('LLEN', 'ledger'),
    /** Adds payments to both streams. */
    add: (count: number) =>
      Promise.all(
        fc.sample(payment, { numRuns: count, seed: all.length }).map(({ account, cents }) => {
          const id = all.push({ account, cents }) - 1;
          return server.send(
            'XADD',
            id % 2 ? 'east' : 'west',
            '*',
            'id',
            id,
            'account',
            account,
            'cents',
            cents,
          );
        }),
      ),
    async expectExact() {
      const totals = {};
      for (const { account, cents } of all) {
        const before = totals[account] ?? { payments: 0, cents: 0 };
        totals[account] = { payments: before.payments + 1, cents: before.cents + cents };
      }
      const parsed = async (key: string) =>
        Object.entries(objectOf(await server.send('HGETALL', key))).map(([field, text]) => [
          field,
          JSON.parse(text),
        ]);
      expect(Object.fromEntries(await parsed('totals'))).toEqual(totals);
      expect((await parsed('added')).sort()).toEqual(
        Object.keys(totals)
          .map((key) => [key, totals[key].cents])
          .sort(),
      );
      const ledger = (await server.send('LRANGE', 'ledger', 0, -1)).map(Number);
      expect(ledger.sort((a, b) => a - b).join()).toBe([...all.keys()].join());
    },
  };
}

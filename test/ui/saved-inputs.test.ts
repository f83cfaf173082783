import { expect, test } from 'vitest';
import { partitionId } from '../../src/contracts/stored.ts';
import { describeInputs } from '../../src/ui/saved-inputs.ts';

const record = (label: string, rows = 1, partition = label) => ({
  source: 'logs',
  partition,
  label,
  rows,
  activeMs: 5,
  times: [],
});

test.each([
  ['one that was removed', record('db.log'), ['logs'], [1]],
  ['one whose name only starts alike', record('app.login'), ['logs'], [1]],
  ['one that never gave a row', record('db.log', 0), ['logs'], [0]],
  ['one that was replaced', record('app.log', 1, 'earlier'), ['logs'], [0]],
  ['one that was rotated to a number', record('app.log.1'), ['logs'], [0]],
  ['one that was rotated to a date', record('app.log-20240301.gz'), ['logs'], [0]],
  ['one whose source is not listed yet', record('db.log'), [], []],
])('whether a file has vanished: %s', async (_, gone, sources, vanished) => {
  const present = record('app.log');
  const records = new Map([gone, present].map((one) => [partitionId(one), one]));
  const stored: any = { head: { progress: { watermarks: [] } }, catalog: [], records };
  const partitions = sources.length > 0 ? [present] : [];
  const insight: any = { listing: () => ({ sources, partitions }), lagOf: () => null };
  const described = await describeInputs(undefined as never, stored, insight);
  expect(described.sources.map((source) => source.vanished)).toEqual(vanished);
});

import { below, oneOf } from './random.mjs';
import { writeWithTotals } from './totals.mjs';

const START = Date.UTC(2024, 0, 1);
const WINDOW_MS = 10_000;
const TYPES = ['view', 'click', 'purchase'];

function eventAt(i, add) {
  const ts = START + Math.floor(i / 10) + below(5000); // 10,000 events a second
  const campaign = `campaign-${below(1000)}`;
  const type = oneOf(TYPES);
  const start = ts - (ts % WINDOW_MS);
  if (type === 'view') add(`${campaign}\t${start}\t${start + WINDOW_MS}`, 1);
  return { ts, campaign, type, user: `user-${below(1e6)}` };
}

const writeAs = (format, lineOf) => (dir, scale) =>
  writeWithTotals(dir, { rows: Math.round(8e6 * scale), ...format }, (i, add) => lineOf(eventAt(i, add)));

export const writeWindows = writeAs({ extension: 'jsonl' }, JSON.stringify);
export const writeWindowsCsv = writeAs({ extension: 'csv', header: 'ts,campaign,type,user' }, (event) =>
  Object.values(event).join(','),
);

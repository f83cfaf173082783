// A dead letter keeps the names of its time, since there may be millions. They are brought up to date as it is read.
import type { Reach, Renamed } from '../contracts/program.ts';
import { retryOf, type Retry } from '../contracts/retry.ts';
import type { Progress, StoredLetter } from '../contracts/store.ts';

/** What a name in a letter of this txid is called today. */
export function presentName(name: string, txid: number, renamed: readonly Renamed[]): string {
  return renamed.reduce((now, one) => (one.txid >= txid && now === one.from ? one.to : now), name);
}

/** The letter's way back in, under today's names. */
export function presentRetryOf(letter: StoredLetter, { renamed = [] }: Progress): Retry | undefined {
  const retry = retryOf(letter);
  if (!retry || renamed.length === 0) return retry;
  const now = (name: string): string => presentName(name, letter.txid, renamed);
  const reach = ({ below, beside }: Reach): Reach => ({ below: below.map(now), beside: beside.map(now) });
  switch (retry.at) {
    case 'source':
      return {
        ...retry,
        source: now(retry.source),
        ...(retry.counted && { counted: retry.counted.map(now) }),
      };
    case 'entry':
      return { ...retry, name: now(retry.name) };
    case 'timer':
      return { ...retry, name: now(retry.name), ...(retry.reach && { reach: reach(retry.reach) }) };
    case 'node': {
      const { way, counted } = retry;
      const routes = way?.routes.map((route) => ({ ...route, end: now(route.end) }));
      return {
        ...retry,
        ...(way && { way: { ...way, ...reach(way), root: now(way.root), routes: routes! } }),
        ...(counted && { counted: counted.map(now) }),
      };
    }
  }
}

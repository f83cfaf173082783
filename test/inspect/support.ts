import { openState, start } from 'leister';
import { onTestFinished } from 'vitest';

/** Keys as texts that tell 1 from '1' and 1n, without the product's encoding. */
export const idOf = (key: unknown): string =>
  Array.isArray(key) ? `[${key.map(idOf)}]` : `${typeof key} ${JSON.stringify(String(key))}`;

export const hasPrefix = (key: unknown, prefix: string | readonly unknown[]) =>
  typeof prefix === 'string'
    ? typeof key === 'string' && key.startsWith(prefix)
    : Array.isArray(key) && prefix.length <= key.length && prefix.every((part, i) => part === key[i]);

export async function all<T>(items: AsyncIterable<T>) {
  const found: T[] = [];
  for await (const item of items) found.push(item);
  return found;
}

/** A following run that is stopped when the test ends. */
export async function follow(program, state: string, more = {}) {
  const job = await start(program, { state, follow: true, onNotice() {}, ...more });
  job.done.catch(() => {});
  onTestFinished(() => job.stop().then(undefined, () => {}) as Promise<void>);
  return job;
}

export function opened(state: string) {
  const saved = openState(state);
  onTestFinished(() => saved.close());
  return saved;
}

/** Keeps a copy from a watch, as a user would. `copies` has it at each `last`. */
export function keep(changes: AsyncIterable<any>, afterEach: () => unknown = () => {}) {
  const copy = new Map<string, unknown>();
  const copies: { txid: number; values: Record<string, unknown>; changes: any[] }[] = [];
  const ended = (async () => {
    let since: any[] = [];
    for await (const change of changes) {
      if (change.value === undefined) copy.delete(idOf(change.key));
      else copy.set(idOf(change.key), change.value);
      since.push(change);
      if (change.last) {
        copies.push({ txid: change.txid, values: Object.fromEntries(copy), changes: since });
        since = [];
      }
      await afterEach();
    }
  })();
  ended.catch(() => {});
  return { copies, ended, latest: () => copies.at(-1)?.values ?? {} };
}

export const byId = (values: Record<string, unknown>) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [idOf(key), value]));

// `watch`, as a program sees it.
import { decode, fromStored } from '../../base/codec.ts';
import { preview, refuse } from '../../base/errors.ts';
import { encodeKey, type Key } from '../../base/key.ts';
import { checkOptions } from '../../base/options.ts';
import { rangesOf, type Prefix } from '../prefix.ts';
import { EVERY_KEY, type Selection } from './selection.ts';
import { overdue } from './turns.ts';
import type { Watches } from './watches.ts';

export interface WatchOptions {
  /** Only this key. */
  readonly key?: Key;
  /** Only the strings that start with these characters, or the arrays that start with these elements. */
  readonly prefix?: Prefix;
  /** Ends the watch, without an error. */
  readonly signal?: AbortSignal;
}

export interface StateChange<V = unknown> {
  readonly txid: number;
  readonly key: Key;
  /** As `get` gives it, so `undefined` for a key that was deleted. */
  readonly value: V | undefined;
  /** With this change, a copy of all the changes so far equals commit `txid`. */
  readonly last: boolean;
}

function selectionOf(options: WatchOptions): Selection {
  checkOptions(options, ['key', 'prefix', 'signal'], 'watch');
  const { key, prefix, signal } = options;
  if (signal !== undefined && !(signal instanceof AbortSignal))
    refuse('USAGE', `The signal of a watch is ${preview(signal, 80)}. Give an AbortSignal.`);
  if (key !== undefined && prefix !== undefined) refuse('USAGE', 'watch takes a key or a prefix, not both.');
  if (key !== undefined) return { keys: [encodeKey(key)] };
  return prefix === undefined ? EVERY_KEY : { ranges: rangesOf(prefix) };
}

/** Each loop over the result is a watch of its own, which begins when it is first read. */
export function watch<V>(
  watches: Watches,
  name: string,
  options: WatchOptions = {},
): AsyncIterable<StateChange<V>> {
  const selection = selectionOf(options);
  const { closings } = watches;
  const { signal } = options;

  async function* changes(ending: AbortSignal): AsyncGenerator<StateChange<V>, void> {
    if (ending.aborted || signal?.aborted || watches.closings !== closings) return;
    const watcher = watches.add(name, selection);
    const end = (): void => watcher.end();
    ending.addEventListener('abort', end);
    try {
      for (;;) {
        for (let turn; (turn = overdue());) await turn;
        const change = watcher.take();
        if (change) {
          const { txid, key, value, last } = change;
          yield {
            txid,
            key: decode(key) as Key,
            value: value === undefined ? value : (fromStored(value) as V),
            last,
          };
        } else if (!(await watcher.wait())) return;
      }
    } finally {
      ending.removeEventListener('abort', end);
      end();
    }
  }

  return {
    [Symbol.asyncIterator]() {
      const leaving = new AbortController();
      // Any number of watches may share a signal, which would warn of so many listeners.
      const generator = changes(signal ? AbortSignal.any([leaving.signal, signal]) : leaving.signal);
      return {
        next: () => generator.next(),
        // A generator alone would first wait for the next change.
        return: () => (leaving.abort(), generator.return()),
      };
    },
  };
}

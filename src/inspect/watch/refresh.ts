// Brings feeds to the commit of a view, reading as little as it can.
import { isLeisterError, LeisterError } from '../../base/errors.ts';
import { groups } from '../../base/groups.ts';
import type { Declared, Head } from '../../contracts/store.ts';
import type { CommitView } from '../../contracts/view.ts';
import { readableState } from '../entries.ts';
import type { Copy } from './copy.ts';
import type { Feed } from './feed.ts';
import type { Journal } from './journal.ts';
import { valuesAt, valuesIn } from './values.ts';

export const COPIES_MB = 256;
/** A key that is read by itself costs about as much as so many in a range. */
const LOOKUP_COST = 4;
const LOOKUPS_FREE = 256;

export interface Refresh {
  readonly view: CommitView;
  readonly head: Head;
  readonly writtenIn: ReturnType<Journal['upTo']>;
  readonly planned: readonly string[];
  /** The size of all copies, which is kept up to date. */
  bytes: number;
}

/** Gives the feeds whose name is yet to come, each with its refusal. They stay as they were. */
export async function refreshFeeds(feeds: readonly Feed[], refresh: Refresh): Promise<Map<Feed, Error>> {
  const waiting = new Map<Feed, Error>();
  for (const named of groups(feeds, ({ name }) => name)) {
    const state = await readableState(refresh.view, named[0]!.name).catch((error: unknown) => {
      if (isLeisterError(error, 'REBUILDING') || isLeisterError(error, 'NO_SUCH_STATE')) return error;
      throw error;
    });
    if (!(state instanceof Error)) await refreshState(state, named, refresh);
    else {
      for (const feed of named) {
        if (state.code === 'REBUILDING' || isAwaited(feed, refresh)) waiting.set(feed, state);
        else await refreshAbsent(feed, state, refresh);
      }
    }
  }
  return waiting;
}

async function refreshState(state: Declared, feeds: readonly Feed[], refresh: Refresh): Promise<void> {
  const { view, head, writtenIn } = refresh;
  const lookups = new Map<Feed, readonly string[]>();
  for (const feed of feeds) {
    const { name, selection, at, copy } = feed;
    const written = writtenIn(name, selection, at);
    feed.isAbsent = false;
    if (written?.length === 0) feed.advance(head);
    else if ('keys' in selection) lookups.set(feed, written ?? selection.keys);
    else if (written && written.length <= LOOKUPS_FREE + copy.size / LOOKUP_COST) lookups.set(feed, written);
    else if (feed.watchers.size > 0) {
      const values = valuesIn(view, state, selection.ranges);
      publish(feed, await feed.replaced(values, roomFor(feed, refresh)), refresh);
    }
  }
  const values = await valuesAt(view, state, [...new Set([...lookups.values()].flat())]);
  for (const [feed, keys] of lookups) publish(feed, await feed.patched(keys, values), refresh);
}

/** A rebuild that is started again gives up the name for a moment. */
const isAwaited = ({ name, at, joining }: Feed, { planned }: Refresh): boolean =>
  !at && (planned.includes(name) || [...joining].some(({ isFound }) => isFound));

/** A restored state may get the name from its next run. Any other has lost it, or never had it. */
async function refreshAbsent(feed: Feed, refusal: Error, refresh: Refresh): Promise<void> {
  if (!feed.at || (feed.at.lineage === refresh.head.lineage && !feed.isAbsent)) return feed.fail(refusal);
  feed.isAbsent = true;
  publish(feed, await feed.replaced([], Infinity), refresh);
}

const roomFor = (feed: Feed, { bytes }: Refresh): number => COPIES_MB * 2 ** 20 - bytes + feed.copy.bytes;

function publish(feed: Feed, draft: Copy, refresh: Refresh): void {
  const fits = draft.bytes <= roomFor(feed, refresh);
  refresh.bytes += (fits ? draft.bytes : 0) - feed.copy.bytes;
  if (fits) return feed.advance(refresh.head, draft);
  const message =
    `Watches keep their keys and values in memory, and this one of "${feed.name}" takes them over ${COPIES_MB} MB. ` +
    'Watch a key or a longer prefix, or send the changes to a sink.';
  feed.fail(new LeisterError('WATCH_TOO_LARGE', message));
}

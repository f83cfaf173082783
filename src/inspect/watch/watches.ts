// All the watches of one job or reader. They share one connection, and are read together in rounds.
import { sleep } from '../../base/clock.ts';
import { codeOf, isUnreachable, messageOf } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import { total } from '../../base/total.ts';
import { WatchedNames } from '../../batch/watched.ts';
import type { Written } from '../../contracts/events.ts';
import type { Head } from '../../contracts/store.ts';
import type { CommitView } from '../../contracts/view.ts';
import { systemClock } from '../../io/system-clock.ts';
import { within } from '../../io/within.ts';
import { WatchConnection } from './connection.ts';
import { Feed, idOf } from './feed.ts';
import { isSameCommit, Journal } from './journal.ts';
import { refreshFeeds } from './refresh.ts';
import type { Selection } from './selection.ts';
import { Watcher } from './watcher.ts';

const POLL_MS = 100;
/** A job hears of its own commits, and looks only for what another process has done. */
const OWNER_POLL_MS = 1000;
/** A rest after each round keeps reading to a quarter of the time. */
const REST_FACTOR = 3;
const REST_MS_MIN = 5;
const REST_MS_MAX = 5000;
const RETRY_MS = 500;
/** How long a watch that has not begun waits for a server, as any other read does. */
const OPEN_WAIT_MS = 30_000;
const FINISH_WAIT_MS = 5000;
const JOURNAL_WAIT_MS = 50;

export class Watches {
  /** For the tasks of a job, which list the keys that they write under these. */
  readonly names: WatchedNames = new WatchedNames();
  /** How often `close` has been called. */
  closings = 0;
  readonly #connection: WatchConnection;
  readonly #notice: Notice;
  readonly #planned: readonly string[];
  readonly #feeds = new Map<string, Feed>();
  readonly #journal = new Journal();
  #running: Promise<void> | undefined;
  /** The head that the last whole round began with. */
  #seen: Head | undefined;
  /** A watcher has come or a watched name was written, since the last round began. */
  #hasNews = false;
  #pause: { readonly endsOnNews: boolean; end(): void } | undefined;
  #isFinished = false;

  /** A watch waits for the `planned` names, which a job that stands by may not have stored yet. */
  constructor(state: string, notice: Notice, planned: readonly string[] = []) {
    this.#planned = planned;
    this.#connection = new WatchConnection(state);
    this.#notice = notice;
  }

  add(name: string, selection: Selection): Watcher {
    const feed = this.#feeds.get(idOf(name, selection)) ?? new Feed(name, selection);
    if (feed.watchers.size === 0) this.names.add(name);
    this.#feeds.set(feed.id, feed);
    const watcher: Watcher = new Watcher(() => this.#remove(feed, watcher));
    feed.watchers.add(watcher);
    feed.joining.add(watcher);
    this.#wake();
    this.#running ??= this.#run();
    return watcher;
  }

  /** A job tells of each commit that it makes. */
  committed(txid: number, written: Written): void {
    this.#journal.add(txid, written);
    if (this.#feeds.size === 0) this.#journal.forgetUpTo(txid);
    else if (written.states.some(([name]) => this.names.has(name))) this.#wake();
  }

  /** For a job's end. Watchers get its last commit and then end, and so do any that come later. */
  async finish(): Promise<void> {
    if (this.#isFinished) return;
    this.#isFinished = true;
    this.#pause?.end();
    if (
      this.#running &&
      !(await within(
        FINISH_WAIT_MS,
        this.#running.then(() => true),
      ))
    )
      await this.close();
  }

  /** Ends every watch at once. */
  async close(): Promise<void> {
    this.closings++;
    for (const { watchers } of this.#feeds.values()) for (const watcher of watchers) watcher.end();
    await this.#connection.close();
  }

  #remove(feed: Feed, watcher: Watcher): void {
    feed.joining.delete(watcher);
    if (!feed.watchers.delete(watcher) || feed.watchers.size > 0) return;
    this.#feeds.delete(feed.id);
    this.names.remove(feed.name);
    if (this.#feeds.size === 0) this.#pause?.end();
  }

  #wake(): void {
    this.#hasNews = true;
    if (this.#pause?.endsOnNews) this.#pause.end();
  }

  async #rest(ms: number, endsOnNews = false): Promise<void> {
    if (this.#feeds.size === 0 || this.#isFinished || (endsOnNews && this.#hasNews)) return;
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((end) => {
      timer = setTimeout(end, ms);
      this.#pause = { endsOnNews, end };
    });
    clearTimeout(timer);
    this.#pause = undefined;
  }

  async #run(): Promise<void> {
    // Watchers that come together share the first round.
    await Promise.resolve();
    do {
      for (let failing: Failing | undefined; this.#feeds.size > 0;) {
        try {
          const tookMs = await this.#round();
          failing = undefined;
          const restMs = Math.min(REST_MS_MAX, REST_MS_MIN + REST_FACTOR * tookMs);
          if (tookMs > 0) await this.#rest(restMs);
          const pollMs = this.#seen && this.#journal.hears(this.#seen) ? OWNER_POLL_MS : POLL_MS;
          await this.#rest(Math.max(0, pollMs - restMs), true);
        } catch (error) {
          this.#seen = undefined;
          await this.#connection.close().catch(() => {});
          // The first failure may be that of a connection which a restore or a restart has left behind.
          if (failing) await this.#onFailure(error, failing);
          failing ??= { sinceMs: performance.now() };
        }
      }
      this.#journal.forgetUpTo(Infinity);
      await this.#connection.close().catch(() => {});
    } while (this.#feeds.size > 0);
    this.#running = undefined;
  }

  /** Brings every feed to the latest commit. Says how long that took, if it read more than the head. */
  async #round(): Promise<number> {
    const [hasNews, isLast] = [this.#hasNews, this.#isFinished];
    this.#hasNews = false;
    const reader = await this.#connection.reader();
    if (!hasNews && !isLast && isSameCommit(this.#seen, await reader.head())) return 0;
    // A watcher that comes from here on is left to the next round, since the head may be from before it.
    const feeds = new Map([...this.#feeds.values()].map((feed) => [feed, [...feed.joining]]));
    const head = await reader.head();

    const startMs = performance.now();
    const writtenIn = this.#journal.upTo(head);
    const stale = [...feeds.keys()].filter((feed) => {
      if (writtenIn(feed.name, feed.selection, feed.at)?.length !== 0) return true;
      feed.advance(head);
      return false;
    });
    // A first read is made once, so it earns no rest.
    const recurs = stale.length === 0 || stale.some(({ at }) => at);
    const waiting =
      stale.length > 0 ? await reader.atOneCommit((view) => this.#read(view, stale)) : undefined;
    for (const [feed, joining] of feeds) {
      const refusal = waiting?.get(feed);
      if (!refusal) feed.admit(joining);
      else if (isLast) for (const watcher of joining) watcher.giveUp(refusal);
      else for (const watcher of joining) watcher.found();
      if (isLast) this.#release(feed);
    }
    this.#journal.forgetUpTo(head.txid);
    this.#seen = head;
    return recurs ? performance.now() - startMs : 0;
  }

  async #read(view: CommitView, feeds: readonly Feed[]): Promise<Map<Feed, Error>> {
    const head = await view.head();
    for (let ms = 0; ms < JOURNAL_WAIT_MS && this.#journal.awaits(head); ms += 2) await sleep(systemClock, 2);
    const bytes = total([...this.#feeds.values()], ({ copy }) => copy.bytes);
    const live = feeds.filter(({ watchers }) => watchers.size > 0);
    return refreshFeeds(live, {
      view,
      head,
      writtenIn: this.#journal.upTo(head),
      planned: this.#planned,
      bytes,
    });
  }

  /** Lets those that have begun read what is left. */
  #release(feed: Feed): void {
    for (const watcher of feed.watchers) {
      if (!watcher.hasBegun) continue;
      watcher.drain();
      this.#remove(feed, watcher);
    }
  }

  /** A watch that has begun waits without limit for a server that is away, or a state that is being replaced. */
  async #onFailure(error: unknown, failing: Failing): Promise<void> {
    const isAway = isUnreachable(error) || codeOf(error) === 'READ_INTERRUPTED';
    const mayReturn = isAway || codeOf(error) === 'NO_STATE';
    const mayOpen = isAway && !this.#isFinished && performance.now() - failing.sinceMs < OPEN_WAIT_MS;
    for (const feed of this.#feeds.values()) {
      if (!mayReturn) feed.fail(error);
      if (codeOf(error) === 'NO_STATE' && !this.#isFinished && this.#planned.includes(feed.name))
        for (const watcher of feed.joining) watcher.found();
      if (!mayOpen)
        for (const watcher of feed.joining) if (this.#isFinished || !watcher.isFound) watcher.giveUp(error);
      if (this.#isFinished) this.#release(feed);
    }
    const why = messageOf(error);
    const isNews = why !== failing.told && [...this.#feeds.values()].some(({ at }) => at || isAway);
    if (isNews) this.#notice(`A watch is retrying: ${(failing.told = why)}`);
    await this.#rest(RETRY_MS);
  }
}

interface Failing {
  readonly sinceMs: number;
  told?: string;
}

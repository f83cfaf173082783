// One state's keys on a server, and the calls that reach them.
import { LeisterError, UnreachableError } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { RedisConnection, Script } from '../../io/redis/connection.ts';
import { RedisRefusal } from '../../io/redis/errors.ts';
import { newerFormat, noState, stateExists } from '../rules.ts';
import { fieldsOfList, listOfFields, type HeadFields } from './head.ts';
import type { Row } from '../text-rows.ts';
import { FORMAT, HEAD } from './scripts.ts';
import { CHANGE, GROW } from './writing-scripts.ts';

/** Which version of the state answered. */
export type Stamp = readonly [revision: string, txid: string, lineage: string];

export type Columns = readonly [ids: string[], texts: string[]];
export const rowsOf = ([ids, texts]: Columns): Row[] => ids.map((id, i) => [id, texts[i]!]);

export interface Change {
  /** Nothing is changed unless the head has these values. */
  readonly expect?: Partial<HeadFields>;
  readonly set?: Partial<HeadFields>;
  readonly raisesAttempt?: boolean;
  readonly operations?: readonly (readonly string[])[];
  /** It is refused while the server is out of memory. */
  readonly grows?: boolean;
  /** How much longer than usual the server may take. */
  readonly extraMs?: number;
}

export const withLength = (list: readonly string[]): string[] => [String(list.length), ...list];

export class Namespace {
  readonly connection: RedisConnection;
  /** The URL, without credentials. */
  readonly shown: string;
  readonly prefix: string;
  readonly #isRun: boolean;
  #seen: Stamp = ['0', '0', ''];
  #lost: LeisterError | undefined;

  /** A run never reads a replica, and refuses for good a server that has gone back behind what it once answered. */
  constructor(connection: RedisConnection, shown: string, prefix: string, isRun: boolean) {
    this.connection = connection;
    this.shown = shown;
    this.prefix = prefix;
    this.#isRun = isRun;
  }

  get headKey(): string {
    return `${this.prefix}head`;
  }

  async stamped<T>(
    script: Script,
    args: readonly string[],
    keys: readonly string[] = [],
    extraMs = 0,
  ): Promise<[Stamp, T]> {
    if (this.#lost) throw this.#lost;
    try {
      const reply = await this.connection.run<[Stamp, T]>(
        (this.#isRun && script.onPrimary) || script,
        [this.headKey, ...keys],
        [...this.#seen, ...args],
        { extraMs },
      );
      if (this.#isRun && Number(reply[0][0]) > Number(this.#seen[0])) this.#seen = reply[0];
      return reply;
    } catch (error) {
      throw error instanceof RedisRefusal ? this.#explain(error) : error;
    }
  }

  async run<T>(script: Script, args: readonly string[], keys?: readonly string[]): Promise<T> {
    return (await this.stamped<T>(script, args, keys))[1];
  }

  async head(): Promise<HeadFields> {
    return fieldsOfList(await this.run(HEAD, []));
  }

  /** All or nothing. Gives `undefined` if the head is not as expected. */
  async apply(change: Change): Promise<{ removed: number; head: HeadFields } | undefined> {
    const { expect = {}, set = {}, raisesAttempt, operations = [], grows, extraMs } = change;
    const start = [
      ...withLength(listOfFields(expect)),
      ...withLength(listOfFields(set)),
      raisesAttempt ? '1' : '0',
    ];
    const [, reply] = await this.stamped<[number, string[]] | null>(
      grows ? GROW : CHANGE,
      start.concat(...operations),
      [],
      extraMs,
    );
    return reply ? { removed: reply[0], head: fieldsOfList(reply[1]) } : undefined;
  }

  #explain(error: RedisRefusal): LeisterError {
    const { shown } = this;
    const [, code = error.reply.split(' ')[0], detail] = /^LEISTER (\w+) ?(.*)/s.exec(error.reply) ?? [];
    switch (code) {
      case 'MISSING':
        return this.#seen[0] === '0' ? noState(shown) : this.#wentBack('has lost this state');
      case 'BEHIND':
        return this.#wentBack(`has gone back to older data, at txid ${detail}`);
      case 'FORMAT':
        return newerFormat(shown, Number(detail), FORMAT);
      case 'EXISTS':
        return stateExists(shown, Number(detail));
      case 'RIVAL':
        return rivalRestore(shown);
      case 'UNPINNED':
        return readInterrupted(shown);
      case 'UNSTAGED':
        return new UnreachableError(`${shown} has lost ${this.prefix}staged in the middle of a batch.`);
      case 'DAMAGED':
        return new LeisterError(
          'STATE_CORRUPT',
          `The state at ${shown} is damaged: ${detail} or its index was evicted, deleted or edited. Set ` +
            `maxmemory-policy noeviction, then restore a savepoint with ${option('from')} and ${option({ overwrite: true })}.`,
        );
      case 'FOREIGN':
      case 'WRONGTYPE':
        return new LeisterError(
          'STATE_FOREIGN',
          `${shown} has keys under ${this.prefix} that Leister did not write. Give the URL another ?namespace=.`,
        );
      default:
        return error;
    }
  }

  #wentBack(what: string): LeisterError {
    return (this.#lost ??= new LeisterError(
      'STATE_LOST',
      `${this.shown} ${what}, though this run had seen txid ${this.#seen[1]} there, so the run stops. The server ` +
        'restarted without all its data, failed over or was flushed. Bring the newer data back, or run again to ' +
        'go on from what it has. To prevent this, set appendonly yes and appendfsync always.',
    ));
  }
}

export function rivalRestore(shown: string): LeisterError {
  return new LeisterError(
    'STATE_LOCKED',
    `Another restore to ${shown} began during this one. Run one at a time.`,
  );
}

export function readInterrupted(shown: string): LeisterError {
  return new LeisterError(
    'READ_INTERRUPTED',
    `The state at ${shown} changed while it was read. Try again. A long read beside a run needs a user that may ` +
      'write, on the primary server.',
  );
}

import { randomUUID } from 'node:crypto';
import { isLeisterError, LeisterError, preview, refuse, UnreachableError } from '../../base/errors.ts';
import { isPromise } from '../../base/promise.ts';
import { option } from '../../base/spelling.ts';
import type { Delivery, Sink, SinkCheckContext } from '../../contracts/sink.ts';
import { parseAddress } from '../../io/redis/address.ts';
import { RedisConnection, type Argument, type Script } from '../../io/redis/connection.ts';
import { warningsAbout } from '../../io/redis/settings.ts';
import { wholeOf, writers, type Parts } from '../parts.ts';
import { refuseStateBehind } from '../state-behind.ts';
import { ABANDON, BEGIN, DELIVER, HELD, STAGE, type Verdict } from './delivery.ts';
import { checkRedisOptions } from './options.ts';
import { newWriter, type RedisWriter } from './writer.ts';

/** A storage format: the last delivery that the server acknowledged. */
type Mark = Delivery;

/** A storage format: a sink's field in the hash of txids. A lineage holds no space. */
const fieldOf = (lineage: string, sink: string): string => `${lineage} ${JSON.stringify(sink)}`;

/** Ample, so that a large delivery is not taken for a silent server. */
const STAGED_COMMAND_MS = 0.1;

/** Runs one of a delivery's scripts. */
type Run = (script: Script, args?: readonly Argument[], extraMs?: number) => Promise<Verdict>;

interface Commands {
  readonly args: readonly Argument[];
  /** For each command, its row and its place among the arguments. */
  readonly origins: readonly [row: number, at: number][];
}

interface Options<T> {
  readonly url: string;
  /** Says what to do for one row. It must not be async. */
  readonly write: (row: T, redis: RedisWriter) => void;
  /** The hash of delivered txids. Default: `leister:txids`. */
  readonly txidKey?: string;
}

/** Writes rows to Redis exactly once: a delivery's commands run together with its txid, or not at all. */
export function writeRedis<T>(options: Options<T>): Sink<T> {
  checkRedisOptions(options, ['url', 'write', 'txidKey'], 'writeRedis');
  const { url, write, txidKey = 'leister:txids' } = options;
  if (typeof write !== 'function') {
    refuse('USAGE', `writeRedis needs a function, as in write: (row, redis) => redis.xAdd('results', row).`);
  }
  if (typeof txidKey !== 'string') {
    refuse('USAGE', `The "txidKey" of writeRedis is ${preview(txidKey)}. Give the name of a key.`);
  }
  let connection: RedisConnection | undefined;
  const connect = (): RedisConnection => (connection ??= new RedisConnection(parseAddress(url)));

  const sink: Sink<T, Mark> = {
    kind: 'redis',
    async check(context) {
      const own = new RedisConnection(parseAddress(url));
      await checkTarget(own, txidKey, context).finally(() => own.close());
    },
    open: async (context) => checkTarget(connect(), txidKey, context),
    ...writers<T, Mark>(async (parts, { lineage, txid }, context) => {
      const { name } = context;
      const ids = [
        fieldOf(lineage, name),
        randomUUID(),
        String(txid),
        String(acknowledged(context, lineage)),
      ];
      const run: Run = (script, args = [], extraMs = 0) =>
        connect().run(script, [txidKey], [...ids, ...args], { extraMs });
      const commandsFor = (rows: readonly T[]): Commands => commandsOf(rows, write, name);
      const whole = wholeOf(parts);
      const verdict = whole
        ? await run(DELIVER, ['0', ...commandsFor(whole).args])
        : await deliverInParts(parts, commandsFor, run);
      if (verdict[0] === 'lost') throw rowsLost(connect(), context, verdict[1]);
      if (verdict[0] === 'refused') throw await commandRefused(name, parts, commandsFor, verdict);
      if (verdict[0] === 'displaced') {
        throw new UnreachableError(
          `the parts of txid ${txid} in ${txidKey} were replaced by another run's, or lost.`,
        );
      }
      context.recordOnDelivery({ lineage, txid });
    }),
    close() {
      connection?.close();
    },
  };
  return sink;
}

/** The parts wait on the server, and one script then runs them all. */
async function deliverInParts<T>(
  parts: Parts<T>,
  commandsFor: (rows: readonly T[]) => Commands,
  run: Run,
): Promise<Verdict> {
  let verdict = await run(BEGIN);
  if (verdict[0] !== 'staged') return verdict;
  try {
    let staged = 0;
    let commands = 0;
    for await (const rows of parts) {
      const { args, origins } = commandsFor(rows);
      commands += origins.length;
      verdict = await run(STAGE, [String(staged++), ...args]);
      if (verdict[0] !== 'staged') return verdict;
    }
    return (verdict = await run(DELIVER, [String(staged)], commands * STAGED_COMMAND_MS));
  } finally {
    // If this fails too, the next delivery removes them.
    if (verdict[0] !== 'written') await run(ABANDON).catch(() => {});
  }
}

async function checkTarget(
  connection: RedisConnection,
  txidKey: string,
  context: SinkCheckContext<Mark>,
): Promise<void> {
  const { lineage, name } = context;
  const held = Number(await connection.run(HELD, [txidKey], [fieldOf(lineage, name)]));
  await refuseStateBehind(context, held);
  if (held < acknowledged(context, lineage)) throw rowsLost(connection, context, held);
  for (const warning of await warningsAbout(connection, 'delivered rows')) context.notice(warning);
}

function acknowledged({ mark }: SinkCheckContext<Mark>, lineage: string): number {
  return mark?.lineage === lineage ? mark.txid : 0;
}

function commandsOf<T>(
  rows: readonly T[],
  write: (row: T, redis: RedisWriter) => unknown,
  sink: string,
): Commands {
  const args: Argument[] = [];
  const origins: [number, number][] = [];
  let row = 0;
  const writer = newWriter((command) => {
    origins.push([row, args.length + 1]);
    args.push(String(command.length), ...(command as Argument[]));
  });
  try {
    for (; row < rows.length; row++) {
      const result = write(rows[row]!, writer);
      if (!isPromise(result)) continue;
      void result.then(undefined, () => {});
      refuse('BAD_ROW', 'The "write" of writeRedis must not be async. Wait in mapAsync.');
    }
  } catch (error) {
    throw isLeisterError(error) ? rowRefused(sink, rows[row], error.message) : error;
  }
  return { args, origins };
}

/** The commands are made again to find the row, since those of earlier parts are not kept. */
async function commandRefused<T>(
  sink: string,
  parts: Parts<T>,
  commandsFor: (rows: readonly T[]) => Commands,
  [, part, number, why]: Extract<Verdict, { 0: 'refused' }>,
): Promise<LeisterError> {
  for await (const rows of parts) {
    if (part-- > 0) continue;
    const { args, origins } = commandsFor(rows);
    const [row, at] = origins[number] ?? [];
    if (row === undefined || at === undefined) break;
    const command = `${String(args[at])} ${preview(String(args[at + 1]), 80)}`;
    return rowRefused(sink, rows[row], `${command} would fail, because ${why}.`);
  }
  return new LeisterError('OUTPUT_REFUSED', `The sink "${sink}" cannot write a delivery, because ${why}.`);
}

function rowRefused(sink: string, row: unknown, why: string): LeisterError {
  return new LeisterError(
    'OUTPUT_REFUSED',
    `The sink "${sink}" cannot write the row ${preview(row)}: ${why}\n` +
      "Nothing of its delivery was written, and no row is lost: fix the key or the sink's function, and run again.",
  );
}

function rowsLost(
  { address }: RedisConnection,
  { name, mark }: SinkCheckContext<Mark>,
  held: number,
): LeisterError {
  return new LeisterError(
    'OUTPUT_CHANGED',
    `The sink "${name}" has delivered up to txid ${mark!.txid}, but Redis at ${address.shown} has ` +
      `${held === 0 ? 'no record of it' : `only up to txid ${held}`}: it has lost writes, was flushed, or is ` +
      `another server. Bring its data back, or run with ${option({ reset: [name] })} to go on without those rows.`,
  );
}

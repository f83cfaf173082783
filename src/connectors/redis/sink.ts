import { isLeisterError, LeisterError, preview, refuse } from '../../base/errors.ts';
import { isPromise } from '../../base/promise.ts';
import type { Delivery, Sink, SinkCheckContext } from '../../contracts/sink.ts';
import { parseAddress } from '../../io/redis/address.ts';
import { RedisConnection, type Argument } from '../../io/redis/connection.ts';
import { warningsAbout } from '../../io/redis/settings.ts';
import { refuseStateBehind } from '../state-behind.ts';
import { DELIVER, HELD, type Verdict } from './delivery.ts';
import { checkRedisOptions } from './options.ts';
import { newWriter, type RedisWriter } from './writer.ts';

/** A storage format: the last delivery that the server acknowledged. */
type Mark = Delivery;

/** A storage format: a sink's field in the hash of txids. A lineage holds no space. */
const fieldOf = (lineage: string, sink: string): string => `${lineage} ${JSON.stringify(sink)}`;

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
    async write(rows, { lineage, txid }, context) {
      const { parts, origins } = commandsOf(rows, write, context.name);
      const ids = [fieldOf(lineage, context.name), String(txid), String(acknowledged(context, lineage))];
      const verdict = await connect().run<Verdict>(DELIVER, [txidKey], [...ids, ...parts]);
      if (verdict[0] === 'lost') throw rowsLost(connect(), context, verdict[1]);
      if (verdict[0] === 'refused') {
        const [row, at] = origins[verdict[1]]!;
        const command = `${String(parts[at])} ${preview(String(parts[at + 1]), 80)}`;
        throw rowRefused(context.name, rows[row], `${command} would fail, because ${verdict[2]}.`);
      }
      context.recordOnDelivery({ lineage, txid });
    },
    close() {
      connection?.close();
    },
  };
  return sink;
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

/** `origins` has, for each command, its row and its place among the parts. */
function commandsOf<T>(
  rows: readonly T[],
  write: (row: T, redis: RedisWriter) => unknown,
  sink: string,
): { parts: Argument[]; origins: [row: number, at: number][] } {
  const parts: Argument[] = [];
  const origins: [number, number][] = [];
  let row = 0;
  const writer = newWriter((command) => {
    origins.push([row, parts.length + 1]);
    parts.push(String(command.length), ...(command as Argument[]));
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
  return { parts, origins };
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
      `another server. Bring its data back, or run with --reset ${name} to go on without those rows.`,
  );
}

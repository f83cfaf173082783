import { createHash } from 'node:crypto';
import { preview, refuse } from '../../base/errors.ts';
import { offerNearest } from '../../base/nearest.ts';
import { pieces } from '../../base/pieces.ts';
import { option } from '../../base/spelling.ts';
import type { Delivery, Sink, SinkCheckContext, SinkContext } from '../../contracts/sink.ts';
import { parseAddress } from '../../io/hbase/address.ts';
import { Gateway, HBaseRefusal } from '../../io/hbase/gateway.ts';
import { bytesOf, DELETES_AT_ONCE, Table, unlessNoTable, type Row } from '../../io/hbase/table.ts';
import { wholeOf, writers, type Parts } from '../parts.ts';
import { refuseStateBehind } from '../state-behind.ts';
import { Unfit } from './cells.ts';
import { Ledger } from './ledger.ts';
import { checkSinkOptions, type WriteHBaseOptions } from './options.ts';
import { stepsOf, type Step } from './steps.ts';

/** A compaction forgets deletions, after which a late put would show. So nothing is sent on an older claim than this. */
const CLAIM_AGE_MS_MAX = 2000;

interface Target {
  readonly gateway: Gateway;
  readonly table: Table;
  readonly ledger: Ledger;
}

/** Refuses a table that cannot take rows, or is ahead of the state. Only if it `creates` does it write anything. */
async function checkTarget<T>(
  { table, ledger }: Target,
  { family, deleted }: WriteHBaseOptions<T>,
  context: SinkCheckContext<unknown>,
  mode: { creates: boolean },
): Promise<void> {
  const badTable = (why: string): never =>
    refuse('BAD_TABLE', `The sink "${context.name}" cannot write to ${table.shown}: ${why}`);
  const schema =
    (await unlessNoTable(table.schema(), undefined)) ??
    badTable(`there is no such table. In the HBase shell, make it with: create '${table.name}', '${family}'`);
  const attributes =
    schema.families.get(family) ??
    badTable(`it has no column family "${family}". ${offerNearest(family, [...schema.families.keys()])}`);
  if (schema.attributes.READONLY?.toLowerCase() === 'true') badTable('it is READONLY.');
  if (deleted && attributes.NEW_VERSION_BEHAVIOR?.toLowerCase() === 'true')
    badTable(
      `its family "${family}" has NEW_VERSION_BEHAVIOR, with which a late put undoes a deletion. Switch that off.`,
    );
  table.warnUnlessDurable(schema, context.notice);
  await ledger.table.prepareOwn(mode, context.notice);
  const txid = await ledger.lastTxid(context.lineage);
  await refuseStateBehind(context, txid);
  if (
    txid === 0 &&
    deleted &&
    (await table.scan('', '', 1, { column: family, filter: 'KeyOnlyFilter()' })).length > 0
  ) {
    context.notice(
      `WARNING: ${table.shown} has rows that this state did not write, and it will not delete them. To make it an ` +
        `exact copy, empty it and run with ${option({ reset: [context.name] })}.`,
    );
  }
}

async function put(table: Table, rows: readonly Row[]): Promise<void> {
  try {
    await table.put(rows);
  } catch (error) {
    if (!(error instanceof HBaseRefusal && /size too large|exceeds limit/.test(error.said))) throw error;
    const cells = rows.flatMap(({ key, Cell }) => Cell.map((cell) => ({ key, ...cell })));
    const { key, column, $ } = cells.reduce((a, b) => (b.$.length > a.$.length ? b : a));
    const [row, name] = [key, column].map((text) => preview(bytesOf(text).toString(), 80));
    throw new Unfit(
      `the cell ${name} of the row ${row} has ${bytesOf($).length} bytes, more than HBase is set to take.`,
    );
  }
}

async function deliver<T>(
  { table, ledger }: Target,
  options: WriteHBaseOptions<T>,
  parts: Parts<T>,
  delivery: Delivery,
  context: SinkContext<unknown>,
): Promise<void> {
  // Nothing can be rolled back, so every row is looked at before the first is written.
  const kept: Step[] | undefined = wholeOf(parts) && [];
  const lengths: number[] = [];
  const hash = createHash('sha256').update(options.family);
  for await (const step of stepsOf(parts, options)) {
    kept?.push(step);
    lengths.push(step.rows);
    hash.update(JSON.stringify([[...step.deletions], step.puts()]));
  }
  const wanted = { digest: hash.digest('base64'), count: 2 * lengths.length };
  let claimedMs = Date.now();
  const from = await ledger.claim(delivery, wanted, context);
  if (from === undefined) return;
  const holdsClaim = async (): Promise<boolean> => {
    context.pulse();
    if (Math.abs(Date.now() - claimedMs) < CLAIM_AGE_MS_MAX) return true;
    claimedMs = Date.now();
    return (await ledger.claim(delivery, wanted, context)) === from;
  };
  let timestamp = from;
  writing: for await (const step of kept ?? stepsOf(parts, options, lengths)) {
    // The puts are sent first, so that a row which is deleted and put again is never missing.
    const rows = step.puts(timestamp + 1);
    if (!(await holdsClaim())) break;
    if (rows.length > 0) await put(table, rows);
    for (const keys of pieces(step.deletions, () => 1, DELETES_AT_ONCE)) {
      if (!(await holdsClaim())) break writing;
      await table.delete(keys, options.family, timestamp);
    }
    timestamp += 2;
  }
  // It throws if the claim was lost to a rival that has not finished.
  await ledger.finish(delivery, from);
}

/**
 * Puts rows into an HBase table and deletes them, through its REST gateway. Neither a redelivery nor a superseded process
 * can undo a later write. A row's fields are its cells.
 */
export function writeHBase<T>(options: WriteHBaseOptions<T>): Sink<T> {
  checkSinkOptions(options);
  const connect = (sink: string): Target => {
    const gateway = new Gateway(parseAddress(options.url));
    return {
      gateway,
      table: new Table(gateway, options.table),
      ledger: new Ledger(gateway, options.table, sink),
    };
  };
  let target: Target | undefined;
  return {
    kind: 'hbase',

    async check(context) {
      const own = connect(context.name);
      await checkTarget(own, options, context, { creates: false }).finally(() => own.gateway.close());
    },

    async open(context) {
      target = connect(context.name);
      await checkTarget(target, options, context, { creates: true });
    },

    ...writers<T, unknown>(async (parts, delivery, context) => {
      const open = target!;
      try {
        await deliver(open, options, parts, delivery, context);
      } catch (error) {
        if (!(error instanceof Unfit)) throw error;
        refuse(
          'BAD_ROW',
          `The sink "${context.name}" cannot write txid ${delivery.txid} to ${open.table.shown}: ${error.message}\n` +
            'None of its rows is lost. Mend them with the option "row" of writeHBase, and run again.',
        );
      }
    }),

    close: () => target?.gateway.close(),
  };
}

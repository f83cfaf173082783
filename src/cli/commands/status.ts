import type { StoreReader } from '../../contracts/store.ts';
import { isShelved, isState, plainDetail } from '../../contracts/stored.ts';
import { partitionWatermark, storedJson } from '../../inspect/stored.ts';
import { readTroubles } from '../../inspect/troubles.ts';
import { openWindowsOf } from '../../inspect/windows.ts';
import { chosenFormat, type Column, field, printRecord, printRows } from '../format.ts';
import type { ReadingOptions } from '../options.ts';
import { write } from '../output.ts';
import { withReader } from '../state.ts';
import { isoTime } from '../words.ts';

type Item = Record<string, unknown>;

export async function status(options: ReadingOptions): Promise<void> {
  const { totals, ...lists } = await withReader(options.state, readStatus);
  if (chosenFormat(options.format) !== 'table') return printRecord(options.format, { ...totals, ...lists });

  const { committedAt } = totals;
  await printRecord('table', {
    ...totals,
    committedAt: committedAt === null ? 'never' : isoTime(committedAt),
  });
  const words = (...names: string[]): Column<Item>[] => names.map((name) => field(name, 'words'));
  const watermark = field<Item>('watermark', 'time');
  const openWindows: Column<Item> = {
    name: 'openWindows',
    value: (item) => item['openWindows'] ?? undefined,
  };
  await section(lists.states, [...words('name', 'kind', 'detail'), openWindows, watermark]);
  await section(lists.partitions, [...words('source', 'partition'), field('rows'), watermark]);
  const known = (name: string): Column<Item> => ({
    name,
    value: (item) => item[name] ?? undefined,
    as: 'words',
  });
  await section(lists.sinks, [
    ...words('sink'),
    field('undeliveredTxids'),
    ...['undeliveredBytes', 'ageMs', 'isFull', 'cause'].map(known),
  ]);
  await section(lists.hungCalls, [field('ageMs'), ...words('call')]);
}

async function section(items: readonly Item[], columns: readonly Column<Item>[]): Promise<void> {
  if (items.length === 0) return;
  await write('\n');
  const filled = columns.filter(({ value }) => items.some((item) => (value(item) ?? null) !== null));
  await printRows('table', filled, [items]);
}

async function readStatus(reader: StoreReader, state: string) {
  const head = await reader.head();
  const counts = await reader.counts();
  const { undelivered, hungCalls } = await readTroubles(reader, counts, Date.now());
  const catalog = await reader.catalog();
  const watermarks = new Map(head.progress.watermarks);
  const states: Item[] = [];
  const sinks: Item[] = [];
  for (const { name, kind, detail } of catalog) {
    if (kind === 'sink') {
      const backlog = undelivered.find(({ sink }) => sink === name);
      const { txids = 0, bytes = 0, ageMs = null, cause = null, bytesMax = null } = backlog ?? {};
      const isFull = bytes > (bytesMax ?? Infinity);
      sinks.push({ sink: name, undeliveredTxids: txids, undeliveredBytes: bytes, ageMs, isFull, cause });
    } else if (isState({ kind })) {
      const openWindows = await openWindowsOf(reader, { name, kind, detail }, head.progress);
      states.push({
        name,
        kind,
        detail: plainDetail(detail),
        openWindows,
        watermark: watermarks.get(name) ?? null,
      });
    }
  }
  const records = (await reader.partitions()).filter((record) => !isShelved(record));
  const partitions = records.map(({ source, label, rows, position, times }) => {
    const watermark = partitionWatermark(times);
    return { source, partition: label, rows, watermark, position: storedJson(position) };
  });
  const totals = {
    pipeline: head.pipeline,
    state,
    txid: head.txid,
    rows: head.rows,
    deadLetters: counts.deadLetters,
    committedAt: head.last?.timeMs ?? null,
    draining: head.progress.drain !== null,
    lineage: head.lineage,
  };
  return { totals, states, partitions, sinks, hungCalls: hungCalls.map((call): Item => ({ ...call })) };
}

// Makes finished files of staged segments. It may be killed anywhere, or run in two processes at once.
import { isDeepStrictEqual } from 'node:util';
import { decode } from '../../base/codec.ts';
import { pieces } from '../../base/pieces.ts';
import { total } from '../../base/total.ts';
import { openScratch } from '../../io/scratch-file.ts';
import { formatFor, refuseStaged } from './refusals.ts';
import { readSegment } from './segment.ts';
import type { Settings } from './settings.ts';
import { cut, Sorter, type Chunk } from './sorter.ts';
import { padded, type Plan, type Staging, type View } from './staging.ts';
import { Missing } from './targets/target.ts';

/** Small files are read and written several at a time, since each is mostly a wait for the server or the disk. */
const AT_ONCE = 16;
const SMALL_BYTES = 1 << 18;
/** More than the longest name that a file gets. */
export const FILE_NAME_BYTES = 90;

export interface Roll {
  readonly staging: Staging;
  readonly settings: Settings;
  pulse(): void;
}

interface File {
  readonly name: string;
  readonly bytes: number;
  encode(): AsyncIterable<Uint8Array>;
}

/** `upTo` has been staged, so a listing made now has all the segments before it. */
export async function rollUpTo(roll: Roll, upTo: number): Promise<void> {
  const { staging, settings } = roll;
  for (;;) {
    const view = await staging.look();
    for (const names of pieces(view.waste, () => 1, 1000)) {
      await staging.target.remove(names);
      roll.pulse();
    }
    if (view.finished >= upTo) return;
    try {
      await rollOnce(roll, view, upTo);
    } catch (error) {
      if (!(error instanceof Missing)) throw error;
      // Another process may have finished them.
      if ((await staging.look()).finished === view.finished)
        refuseStaged(staging, settings.address.shown, 'are missing');
    }
  }
}

async function rollOnce(roll: Roll, view: View, upTo: number): Promise<void> {
  const { staging } = roll;
  const plan = view.isPlanned ? await storedPlan(roll, view) : newPlan(roll, view, upTo);
  const scratch = openScratch('Rows on their way to finished files', 'None is lost.');
  try {
    // The segments are proved first, since a plan that is stored cannot be changed.
    const sorter = new Sorter(scratch);
    await gather(roll, view, plan, sorter);
    if (!view.isPlanned) await staging.putPlan(view.finished, plan);
    // In this order: a plan is the true one if it was there while its segments were unfinished.
    if (!isDeepStrictEqual(await storedPlan(roll, view), plan)) return;
    if ((await staging.look()).finished !== view.finished) return;
    for (const files of inGroups(filesOf(roll, plan, sorter), ({ bytes }) => bytes)) {
      await all(files, async ({ name, encode }) => {
        if (!(view.isPlanned && (await staging.target.has(name)))) await staging.put(name, encode());
        roll.pulse();
      });
    }
    await staging.putDone(plan.txids.at(-1)!);
  } finally {
    scratch.close();
  }
}

function newPlan({ staging, settings }: Roll, view: View, upTo: number): Plan {
  const txids = [...view.segments.keys()].filter((txid) => txid <= upTo);
  if (txids.at(-1) !== upTo) throw new Missing();
  const time = new Date().toISOString().replace(/[-:.]/g, '');
  return { txids, stem: `${time}-${staging.id}-${padded(upTo)}`, fileBytesMax: settings.rollAtBytes };
}

async function storedPlan({ staging, settings }: Roll, view: View): Promise<Plan> {
  const plan = await staging.getPlan(view.finished);
  return plan === 'damaged' ? refuseStaged(staging, settings.address.shown, 'have a damaged plan') : plan;
}

async function gather(roll: Roll, view: View, plan: Plan, sorter: Sorter): Promise<void> {
  const { staging, settings } = roll;
  const sizeOf = (txid: number): number => view.segments.get(txid) ?? Infinity;
  const planned = new Set(plan.txids);
  for (const txids of inGroups(plan.txids, sizeOf)) {
    const fetched = await all(txids, async (txid) => {
      if (sizeOf(txid) > SMALL_BYTES) return undefined;
      const buffers: Buffer[] = [];
      for await (const buffer of staging.getSegment(txid)) buffers.push(buffer);
      return buffers;
    });
    for (const [i, txid] of txids.entries()) {
      const header = await readSegment(
        fetched[i] ?? staging.getSegment(txid),
        ({ format }, folder, lines) => {
          sorter.add(`${folder}\n${format}`, lines);
          roll.pulse();
        },
      );
      if (header === 'damaged') refuseStaged(staging, settings.address.shown, `are damaged at txid ${txid}`);
      if (header.previous > view.finished && !planned.has(header.previous)) throw new Missing();
      formatFor(header.format, settings, staging.owner.sink);
    }
  }
}

/** They are numbered across folders, since a disk that ignores letter case makes one folder of two. */
function* filesOf({ staging, settings, pulse }: Roll, plan: Plan, sorter: Sorter): Generator<File> {
  let count = 0;
  for (const [key, lines] of sorter.groups()) {
    const end = key.indexOf('\n');
    const format = formatFor(key.slice(end + 1), settings, staging.owner.sink);
    for (const chunks of cut(lines, plan.fileBytesMax)) {
      yield {
        name: `${key.slice(0, end)}${plan.stem}-${String(count++).padStart(6, '0')}.${format.extension}`,
        bytes: total(chunks, ({ bytes }) => bytes),
        encode: () => format.encode(rowsOf(chunks, pulse)),
      };
    }
  }
}

function rowsOf(chunks: readonly Chunk[], pulse: () => void): AsyncIterable<unknown[]> {
  return {
    async *[Symbol.asyncIterator]() {
      for (const some of pieces(chunks, ({ bytes }) => bytes, SMALL_BYTES)) {
        pulse();
        const lines = some.map((chunk) => chunk.read()).join('');
        yield decode(`[${lines.slice(0, -1).replaceAll('\n', ',')}]`) as unknown[];
      }
    },
  };
}

function inGroups<T>(items: Iterable<T>, bytesOf: (item: T) => number): Iterable<T[]> {
  return pieces(items, (item) => Math.max(bytesOf(item), SMALL_BYTES), AT_ONCE * SMALL_BYTES);
}

/** Unlike `Promise.all`, it leaves nothing running when it throws. */
async function all<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const started = items.map(work);
  await Promise.allSettled(started);
  return Promise.all(started);
}

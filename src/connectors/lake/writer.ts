// One open `writeFiles`: it stages each delivery, and decides when to roll. The target says what it holds. The mark
// only shows when that is less than it should be, and how much of it a restored savepoint knows.
import { encode } from '../../base/codec.ts';
import type { Delivery, SinkCheckContext, SinkContext } from '../../contracts/sink.ts';
import type { Parts } from '../parts.ts';
import { refuseStateBehind } from '../state-behind.ts';
import { folderOf } from './partition.ts';
import { formatFor, refuseStaged } from './refusals.ts';
import { FILE_NAME_BYTES, rollUpTo } from './roll.ts';
import { writeSegment, type Placed } from './segment.ts';
import type { Settings } from './settings.ts';
import { Staging, type View } from './staging.ts';
import type { Target } from './targets/target.ts';

/** A storage format: the last delivery that the target has taken. */
export interface Mark extends Delivery {
  /** While it may not be in finished files yet, the id of its format. */
  readonly unflushed?: string;
}

const stagingOf = (target: Target, { pipeline, name }: SinkCheckContext<Mark>, lineage: string): Staging =>
  new Staging(target, { pipeline, sink: name, lineage });

/** Refuses a target that does not fit the state. Gives what it holds of the state's own lineage. */
export async function checkTarget(
  target: Target,
  settings: Settings,
  context: SinkCheckContext<Mark>,
): Promise<View> {
  const { mark, lineage, name } = context;
  target.check?.();
  const own = stagingOf(target, context, lineage);
  const view = await own.look();
  await refuseStateBehind(context, view.last);
  if (mark?.unflushed === undefined) return view;
  const isOwn = mark.lineage === lineage;
  const { last, finished } = isOwn ? view : await stagingOf(target, context, mark.lineage).look();
  if (isOwn && last < mark.txid) refuseStaged(own, settings.address.shown, 'are missing');
  if (finished < mark.txid && last >= mark.txid) formatFor(mark.unflushed, settings, name);
  return view;
}

export class Writer {
  readonly #target: Target;
  readonly #settings: Settings;
  readonly #context: SinkContext<Mark>;
  #mark: Mark;
  /** The size of the segments that wait. */
  #bytes = 0;

  constructor(target: Target, settings: Settings, context: SinkContext<Mark>) {
    this.#target = target;
    this.#settings = settings;
    this.#context = context;
    this.#mark = context.mark ?? { lineage: context.lineage, txid: 0 };
  }

  /** Finishes what an earlier run left staged, so that no run has to go on with rows in another's format. */
  async open(): Promise<void> {
    const context = this.#context;
    const { shown } = this.#settings.address;
    const view = await checkTarget(this.#target, this.#settings, context);
    const own = this.#stagingOf(context.lineage);
    if ((await own.putOwner()) && (await own.putOwner())) {
      context.notice(
        `WARNING: The server of ${shown} replaces an object although If-None-Match forbids it. A run that goes on ` +
          'after another has taken over its state could then write rows twice, so stop one run before you start the next.',
      );
    }
    await this.#target.remove([...view.drafts, ...view.waste]);
    if (view.last > view.finished) await this.#roll(own, view.last);
    const { lineage, txid, unflushed } = this.#mark;
    if (lineage === context.lineage) {
      return this.#record({ lineage, txid: Math.max(txid, view.last) });
    }
    if (unflushed !== undefined && (await this.#stagingOf(lineage).look()).last < txid) {
      context.notice(
        `WARNING: When the savepoint was taken, the sink "${context.name}" had rows up to txid ${txid} staged, which ` +
          `${shown} does not have. They are not written again: look for them in the target of that time.`,
      );
      await this.#record({ lineage, txid });
    }
    // By then the deliveries that the savepoint still owed have been made.
    context.flushIn(0);
  }

  async write(parts: Parts<unknown>, { lineage, txid }: Delivery): Promise<void> {
    if (lineage !== this.#mark.lineage) await this.#turnTo(lineage);
    if (txid > this.#mark.txid) await this.#stage(parts, txid);
    this.#context.recordOnDelivery(this.#mark);
  }

  flush(): Promise<void> {
    const { lineage } = this.#context;
    return this.#mark.lineage === lineage ? this.#finish() : this.#turnTo(lineage);
  }

  async #stage(parts: Parts<unknown>, txid: number): Promise<void> {
    const { formatId, rollAtBytes, rollAfterMs } = this.#settings;
    const { lineage, unflushed, txid: before } = this.#mark;
    const header = { format: formatId, previous: unflushed === undefined ? 0 : before };
    const segment = writeSegment(header, this.#place(parts));
    let bytes = 0;
    const counted = async function* (): AsyncGenerator<Buffer> {
      for await (const buffer of segment) {
        bytes += buffer.length;
        yield buffer;
      }
    };
    const isNew = await this.#stagingOf(lineage).putSegment(txid, counted());
    // Rolling all of it would leave each file a tiny one beside it, with what did not fit.
    if (this.#bytes + bytes > rollAtBytes) await this.#finish();
    if (this.#mark.unflushed === undefined) this.#context.flushIn(rollAfterMs);
    this.#mark = { lineage, txid, unflushed: formatId };
    this.#bytes += bytes;
    // A segment that another process made may be in another format, which must be found out before more is staged.
    if (this.#bytes >= rollAtBytes || !isNew) await this.#finish();
  }

  async *#place(parts: Parts<unknown>): AsyncGenerator<Placed> {
    const { format, partitionBy, address } = this.#settings;
    const bytesMax = address.nameBytesMax - FILE_NAME_BYTES;
    for await (const rows of parts) {
      const placed = new Map<string, string[]>();
      for (const row of rows) {
        const folder = partitionBy ? folderOf(partitionBy(row), bytesMax, this.#context.name) : '';
        const line = encode(format.pick(row));
        const lines = placed.get(folder);
        if (lines) lines.push(line);
        else placed.set(folder, [line]);
      }
      yield placed;
    }
  }

  /**
   * Leaves a lineage from before a restore. What its run staged after the savepoint is not finished, since those rows
   * are processed again. Nor is it removed, since that run may live on with a state of its own.
   */
  async #turnTo(lineage: string): Promise<void> {
    await this.#finish();
    const { txid, lineage: former } = this.#mark;
    const staging = this.#stagingOf(former);
    const { finished, isPlanned } = await staging.look();
    if (former !== this.#context.lineage && (finished > txid || isPlanned)) {
      this.#context.notice(
        `WARNING: ${this.#settings.address.shown} has files with rows from after the savepoint, which the sink ` +
          `"${this.#context.name}" now writes again. Their names hold "${staging.id}" and then a txid above ${txid}. ` +
          'The first of them may hold earlier rows too.',
      );
    }
    await this.#record({ lineage, txid: 0 });
  }

  async #finish(): Promise<void> {
    const { lineage, txid, unflushed } = this.#mark;
    if (unflushed === undefined) return;
    await this.#roll(this.#stagingOf(lineage), txid);
    await this.#record({ lineage, txid });
    this.#bytes = 0;
  }

  async #roll(staging: Staging, upTo: number): Promise<void> {
    // It rejects in a run that a restore has replaced, whose rows are processed again.
    await this.#record(this.#mark);
    await rollUpTo({ staging, settings: this.#settings, pulse: () => this.#context.pulse() }, upTo);
  }

  async #record(mark: Mark): Promise<void> {
    await this.#context.record(mark);
    this.#mark = mark;
  }

  #stagingOf(lineage: string): Staging {
    return stagingOf(this.#target, this.#context, lineage);
  }
}

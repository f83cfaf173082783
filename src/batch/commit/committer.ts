import { refuse } from '../../base/errors.ts';
import { pieces } from '../../base/pieces.ts';
import { total } from '../../base/total.ts';
import { mergeLateRows, sumLetterCounts } from '../../contracts/events.ts';
import type { Handle, NameChanges, Progress } from '../../contracts/store.ts';
import { Fenced } from '../failures.ts';
import { mixedTypes } from '../key-types.ts';
import { mergeSinkRuns } from '../merge.ts';
import type { Report, SinkRows } from '../protocol.ts';
import type { Stage, Work } from '../stage-bolt.ts';
import { sinkComponent, type Wiring } from '../wiring.ts';
import { announceCommit } from './answers.ts';
import { advance, isAdvancing } from './progress.ts';

/** Commits a batch once every task has reported, and gives it the next txid. An empty batch writes nothing. */
export class Committer implements Stage {
  readonly #wiring: Wiring;
  /** The types of the keys that each state has been sent in this attempt. */
  readonly #keyTypes = new Map<string, number>();
  #txid = 0;
  #progress!: Progress;

  constructor(wiring: Wiring) {
    this.#wiring = wiring;
  }

  async run(work: Work): Promise<void> {
    const { batch, env, context } = work;
    const { plan, readers, states } = this.#wiring;
    if (batch.sequence === 1) {
      this.#txid = batch.txid;
      this.#progress = batch.progress;
    }
    const tasks = [...readers, ...states].flatMap((component) => context.tasksOf(component));
    const reports: Report[] = [];
    const sinkRows: SinkRows[] = [];
    await work.until(() => {
      for (const message of work.inbox.splice(0) as (Report | SinkRows)[]) {
        if (message.kind === 'report') reports.push(message);
        else sinkRows.push(message);
      }
      return reports.length >= tasks.length && sinkRows.length >= total(reports, (one) => one.sinkRows);
    });
    reports.sort((a, b) => a.task - b.task);
    refuseUnreadableSources(reports);

    const rows = total(reports, (report) => report.rows ?? 0);
    const handles = [...reports.flatMap((one) => one.handles), ...(await stageRuns(work, reports, sinkRows))];
    const { owner, attempt, sequence } = batch;
    this.#warnOfKeyTypes(work, reports);
    const { progress, moved, due } = advance(this.#wiring, this.#progress, batch, reports);
    const isEmpty = handles.length === 0 && !moved && !due;
    if (!isEmpty || !isAdvancing(batch)) this.#progress = progress;
    if (isEmpty) return;

    const txid = this.#txid + 1;
    const more = reports.some((report) => report.more);
    const timeMs = env.clock.now();
    // A commit shows no progress, so it is given a timeout for each of its pieces.
    const isLarge = handles.length > tasks.length + 1;
    if (isLarge) work.pulse(handles.length);
    work.signal.throwIfAborted();
    announceCommit(plan, txid, reports);
    const result = await env.store.commit({
      owner,
      attempt,
      sequence,
      txid,
      timeMs,
      rows,
      more,
      due,
      progress,
      handles,
      ...(batch.mode.kind === 'migrate' && { alters: versionsAfter(this.#wiring, batch.progress) }),
    });
    if (result === 'fenced') throw new Fenced();
    this.#txid = txid;
    if (isLarge) work.pulse();

    env.notify({
      kind: 'commit',
      txid,
      rows,
      tookMs: Math.max(0, env.clock.now() - batch.sentMs),
      deadLetters: sumLetterCounts(reports.map((report) => report.deadLetters)),
      retried: total(reports, (report) => report.retried),
      late: mergeLateRows(reports.flatMap((report) => report.late)),
      progress: reports.flatMap((report) => report.progress ?? []),
      ...(env.watched && { written: { owner, attempt, states: reports.flatMap((one) => one.written) } }),
    });
    for (const { name } of plan.sinks)
      work.send(context.tasksOf(sinkComponent(name))[0]!, { kind: 'deliver', owner, occasion: 'commit' });
  }

  /** A mix is named while the run itself makes one, and once when it first meets the keys of earlier runs. */
  #warnOfKeyTypes({ env }: Work, reports: readonly Report[]): void {
    for (const [name, types] of reports.flatMap((report) => report.keyTypes)) {
      const own = this.#keyTypes.get(name) ?? 0;
      if ((own | types) === own) continue;
      this.#keyTypes.set(name, own | types);
      const stored = this.#progress.keyTypes?.find(([state]) => state === name)?.[1] ?? 0;
      const { shuffles, plan } = this.#wiring;
      const { partOf = name } = plan.steps.find((step) => step.name === name)!;
      const streams = shuffles.filter(({ step }) => plan.steps[step]!.name === name).length;
      const mix = mixedTypes(own | types | ((stored | types) === stored ? 0 : stored), streams > 1);
      if (!mix) continue;
      const message =
        `WARNING: "${partOf}" has keys of types that print alike and never match, such as ${mix} (a number, a ` +
        'bigint and a string are different keys). If they mean the same, give them one type in groupBy, stateQuery or on.';
      env.notify({ kind: 'notice', message });
    }
  }
}

function versionsAfter({ plan }: Wiring, { migrations = [] }: Progress): NameChanges {
  const kindOf = (name: string): string => plan.steps.find((step) => step.name === name)!.operator.shape.kind;
  return { reset: [], declare: migrations.map(({ name, detail }) => ({ name, kind: kindOf(name), detail })) };
}

/** Stages the sinks' rows that several tasks have made, in the order that one would have given them. */
async function stageRuns(
  work: Work,
  reports: readonly Report[],
  early: readonly SinkRows[],
): Promise<Handle[]> {
  const { store, settings, slicer } = work.env;
  const fence = { owner: work.batch.owner, attempt: work.batch.attempt };
  const parts = mergeSinkRuns(reports, early, settings.chunkRowsMax);
  if (early.length === 0) {
    if (slicer) await slicer.bulk();
    const outbox = [...parts];
    return outbox.length > 0 ? [await store.stage(fence, { outbox })] : [];
  }
  const handles: Handle[] = [];
  for (const outbox of pieces(parts, ({ rows }) => rows.length, settings.batchBytes / 8)) {
    handles.push(await store.stage(fence, { outbox }, 'piece'));
    work.pulse();
    await work.yieldThread();
  }
  return handles;
}

/** Input of which no row can be read is the wrong file or format, not a heap of dead letters. */
function refuseUnreadableSources(reports: readonly Report[]): void {
  for (const [source, { origin, cause }] of reports.flatMap((report) => report.firstUnreadable ?? [])) {
    if (reports.some((report) => report.readable?.includes(source))) continue;
    refuse(
      'UNREADABLE_SOURCE',
      `No row of the source "${source}" could be read. The first is at ${origin}: ${cause}\n` +
        'None of it was committed. Check that the input and its format are what the program expects.',
    );
  }
}

import { refuse } from '../../base/errors.ts';
import { total } from '../../base/total.ts';
import { mergeLateRows, sumLetterCounts } from '../../contracts/events.ts';
import type { Handle, Progress } from '../../contracts/store.ts';
import { Fenced } from '../failures.ts';
import { mixedTypes } from '../key-types.ts';
import { mergeSinkRuns } from '../merge.ts';
import type { Report } from '../protocol.ts';
import type { Stage, Work } from '../stage-bolt.ts';
import { sinkComponent, type Wiring } from '../wiring.ts';
import { advance } from './progress.ts';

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
    await work.until(() => work.inbox.length >= tasks.length);
    const reports = (work.inbox as Report[]).sort((a, b) => a.task - b.task);
    refuseUnreadableSources(reports);

    const rows = total(reports, (report) => report.rows ?? 0);
    const handles: Handle[] = reports.flatMap(({ handle }) => (handle === null ? [] : [handle]));
    const { owner, attempt, sequence } = batch;
    const sinkRuns = reports.flatMap((report) => report.sinkRuns);
    if (sinkRuns.length > 0) {
      const outbox = mergeSinkRuns(sinkRuns, env.settings.chunkRowsMax);
      handles.push(await env.store.stage({ owner, attempt }, { outbox }));
    }
    this.#warnOfKeyTypes(work, reports);
    const { progress, moved, due } = advance(this.#wiring, this.#progress, batch, reports);
    this.#progress = progress;
    if (handles.length === 0 && !moved && !due) return;

    const txid = this.#txid + 1;
    const more = reports.some((report) => report.more);
    const timeMs = env.clock.now();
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
    });
    if (result === 'fenced') throw new Fenced();
    this.#txid = txid;

    env.notify({
      kind: 'commit',
      txid,
      rows,
      tookMs: Math.max(0, env.clock.now() - batch.sentMs),
      deadLetters: sumLetterCounts(reports.map((report) => report.deadLetters)),
      retried: total(reports, (report) => report.retried),
      late: mergeLateRows(reports.flatMap((report) => report.late)),
      progress: reports.flatMap((report) => report.progress ?? []),
    });
    for (const { name } of plan.sinks)
      work.send(context.tasksOf(sinkComponent(name))[0]!, { kind: 'deliver', owner });
  }

  /** A mix is named while the run itself makes one, and once when it first meets the keys of earlier runs. */
  #warnOfKeyTypes({ env }: Work, reports: readonly Report[]): void {
    for (const [name, types] of reports.flatMap((report) => report.keyTypes)) {
      const own = this.#keyTypes.get(name) ?? 0;
      if ((own | types) === own) continue;
      this.#keyTypes.set(name, own | types);
      const stored = this.#progress.keyTypes?.find(([state]) => state === name)?.[1] ?? 0;
      const { shuffles, plan } = this.#wiring;
      const streams = shuffles.filter(({ step }) => plan.steps[step]!.name === name).length;
      const mix = mixedTypes(own | types | ((stored | types) === stored ? 0 : stored), streams > 1);
      if (!mix) continue;
      const message =
        `WARNING: "${name}" has keys of types that print alike and never match, such as ${mix} (a number, a ` +
        'bigint and a string are different keys). If they mean the same, give them one type in groupBy or stateQuery.';
      env.notify({ kind: 'notice', message });
    }
  }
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

import { mergeLateRows } from '../contracts/events.ts';
import type { Horizon, LetterReason, Progress } from '../contracts/store.ts';
import { LeisterError } from '../core/errors.ts';
import { QuietFailure } from './failures.ts';
import type { Batch, Report } from './protocol.ts';
import type { Stage, Work } from './stage-bolt.ts';
import { sinkComponent, type Wiring } from './wiring.ts';

export function laterHorizon(a: Horizon, b: Partial<Horizon>): Horizon {
  const later = (x: number | null, y: number | null = null): number | null =>
    x === null || y === null ? (x ?? y) : Math.max(x, y);
  return { event: later(a.event, b.event), wall: later(a.wall, b.wall) };
}

/** Commits a batch once every task has reported, and gives it the next txid. An empty batch writes nothing. */
export class Committer implements Stage {
  readonly #wiring: Wiring;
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

    const total = (count: (report: Report) => number | undefined): number =>
      reports.reduce((sum, report) => sum + (count(report) ?? 0), 0);
    const rows = total((report) => report.rows);
    const handles = reports.flatMap(({ handle }) => (handle === null ? [] : [handle]));
    const { progress, moved, extended } = this.#advance(
      batch,
      reports,
      rows + total((report) => report.retried),
    );
    const due = extended || reports.some((report) => report.due);
    this.#progress = progress;
    if (handles.length === 0 && !moved && !due) return;

    const { owner, attempt, sequence } = batch;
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
    if (result === 'fenced') throw new QuietFailure();
    this.#txid = txid;

    const deadLetters: Partial<Record<LetterReason, number>> = {};
    for (const [reason, count] of reports.flatMap((report) => Object.entries(report.deadLetters))) {
      deadLetters[reason as LetterReason] = (deadLetters[reason as LetterReason] ?? 0) + count;
    }
    env.notify({
      kind: 'commit',
      txid,
      rows,
      tookMs: Math.max(0, env.clock.now() - batch.nowMs),
      deadLetters,
      retried: total((report) => report.retried),
      late: mergeLateRows(reports.flatMap((report) => report.late)),
      progress: reports.flatMap((report) => report.progress ?? []),
    });
    for (const { name } of plan.sinks)
      work.send(context.tasksOf(sinkComponent(name))[0]!, { kind: 'deliver', owner });
  }

  /** The progress after this batch; whether that alone must be stored; and whether a drain's horizon grew. */
  #advance(
    { mode }: Batch,
    reports: readonly Report[],
    rows: number,
  ): { progress: Progress; moved: boolean; extended: boolean } {
    const watermarks = new Map(this.#progress.watermarks);
    let moved = mode.kind === 'drain';
    for (const { watermark } of reports) {
      if (!watermark || watermarks.get(watermark[0]) === watermark[1]) continue;
      watermarks.set(...watermark);
      moved ||= !this.#wiring.clockDriven.has(watermark[0]);
    }
    const given = mode.kind === 'drain' ? mode.drain : null;
    const drain = given && {
      name: given.name,
      horizon: reports.reduce(
        (horizon, report) => laterHorizon(horizon, report.horizon ?? {}),
        given.horizon,
      ),
    };
    const drained = mode.kind === 'drain' ? !drain : this.#progress.drained && rows === 0;
    const extended =
      drain?.horizon.event !== given?.horizon.event || drain?.horizon.wall !== given?.horizon.wall;
    return { progress: { watermarks: [...watermarks], drain, drained }, moved, extended };
  }
}

/** Input of which no row can be read is the wrong file or format, not a heap of dead letters. */
function refuseUnreadableSources(reports: readonly Report[]): void {
  for (const [source, { origin, cause }] of reports.flatMap((report) => report.firstUnreadable ?? [])) {
    if (reports.some((report) => report.readable?.includes(source))) continue;
    throw new LeisterError(
      'UNREADABLE_SOURCE',
      `No row of the source "${source}" could be read. The first is at ${origin}: ${cause}\n` +
        'None of it was committed. Check that the input and its format are what the program expects.',
    );
  }
}

// What a pipeline's task on Storm tells its user: log lines, errors, and how the run ended.
import { formatDuration } from '../../base/duration.ts';
import { withoutRepeats } from '../../base/notices.ts';
import { mergeLateRows, type LateRows, type RunEvent } from '../../contracts/events.ts';
import type { Plan } from '../../contracts/plan.ts';
import type { Store, StoreReader } from '../../contracts/store.ts';
import { textOf, type StormTask } from '../../hosts/storm/host.ts';
import { unfinishedOf } from '../../inspect/summary.ts';

const LETTERS_PAGE = 5000;

export function listenerOf(task: StormTask, plan: Plan, store: Store): (event: RunEvent) => void {
  const { reporter } = task;
  const warn = withoutRepeats((message) => reporter.log('warn', message));
  let late: LateRows[] = [];
  const reported = new Map<string, number>();
  return (event) => {
    switch (event.kind) {
      case 'commit':
        late = mergeLateRows([...late, ...event.late]);
        for (const rows of late) {
          // Only when the count has doubled, so that a trickle of late rows does not bury other errors.
          if (rows.claimed || rows.late <= 2 * (reported.get(rows.operator) ?? 0)) continue;
          reported.set(rows.operator, rows.late);
          reporter.error(lateMessage(rows));
        }
        return;
      case 'notice':
        return warn(event.message);
      case 'note':
        return void store.setNote(event.key, event.text).catch(() => {});
      case 'recovered':
        return reporter.log('info', `Attempt ${event.attempt} starts after txid ${event.txid}.`);
      case 'retrying':
        return event.isRepeat ? undefined : reporter.error(`Retrying: ${event.message}`);
      case 'fatal':
        return task.end({ kind: 'stopped', message: textOf(event.error) });
      case 'finished':
        return void summarise(plan, store)
          .catch(() => 'The input is at its end.')
          .then((message) => task.end({ kind: 'finished', message }));
    }
  };
}

const warning = (late: number, rows: number): string =>
  `WARNING: ${2 * late > rows ? 'MOST ROWS WERE LATE. ' : ''}${late} of ${rows} row(s) were late, and the results leave them out.`;

function lateMessage({ operator, seen, late, worst }: LateRows): string {
  const lag = worst ? ` A lag of ${formatDuration(worst.lagMs)} would have kept them.` : '';
  return `${warning(late, seen)} They are dead letters of "${operator}".${lag}`;
}

/** The coordinator does not hear of commits, and may have restarted, so it asks the store. */
async function countLate(store: StoreReader): Promise<number> {
  let late = 0;
  for (let afterId = 0; ;) {
    const page = await store.letters({ afterId, limit: LETTERS_PAGE });
    late += page.filter(({ reason }) => reason === 'late').length;
    if (page.length < LETTERS_PAGE) return late;
    afterId = page.at(-1)!.id;
  }
}

async function summarise(plan: Plan, store: StoreReader): Promise<string> {
  const { txid, rows } = await store.head();
  const { deadLetters } = await store.counts();
  const late = await countLate(store);
  const { openWindows, waitingRows } = await unfinishedOf(plan, store, await store.partitions());
  const left = [
    ...openWindows.map(({ name, windows }) => `${windows} open window(s) in "${name}"`),
    ...waitingRows.map(
      ({ name, rows, side }) =>
        `${rows} waiting row(s) in "${name}"${side ? ` (its ${side} side is behind)` : ''}`,
    ),
  ];
  return (
    `The input is at its end: txid ${txid}, ${rows} row(s) in all, ${deadLetters} dead letter(s).` +
    (left.length > 0 ? ` It leaves ${left.join(' and ')}, which --drain would release.` : '') +
    (late > 0 ? ` ${warning(late, rows)}` : '')
  );
}

// Who has the state, and whether that run is busy with a rebuild.
import type { Overview, Rebuild, StateRun } from '../../shapes.ts';
import { ago, clipped, grouped, percent, plural, quoted, wholeSeconds } from '../words.ts';
import { ofTopology, sentences, type Finding } from './finding.ts';
import { isUnattended } from './sinks.ts';

function whoIs({ pid, host }: StateRun): string {
  return pid === null
    ? 'another run'
    : `process ${pid} on ${host === null ? 'this machine' : clipped(host, 80)}`;
}

export function runFindings(overview: Overview): Finding[] {
  const { kind, status, store, storeError, timeMs } = overview;
  const run = storeError === null ? store?.run : undefined;
  const found = (level: Finding['level'], headline: string, detail: string, advice?: string): Finding[] => [
    { id: 'run', level, headline, detail, advice },
  ];
  const beat = typeof run?.silentMs === 'number' && `Its last heartbeat was ${ago(0, run.silentMs)}.`;
  if (status === 'standby') {
    return found(
      'plain',
      `Standing by for ${run ? whoIs(run) : 'another run'}`,
      sentences('That run has the state, and this one takes over when it ends or dies.', beat),
      'Errors and speed show only on the dashboard of that run.',
    );
  }
  if (kind !== 'store' || !run || !store) return [];
  const last =
    store.committedMs === null
      ? 'Nothing is committed.'
      : `The last commit was ${ago(store.committedMs, timeMs)}.`;
  const start = `Start the ${ofTopology(overview) ? 'topology' : 'pipeline'} if it should be running. It resumes from that commit.`;
  const inside = 'Errors and speed show only in the running process: start it with --ui PORT.';
  switch (run.status) {
    case 'running':
      return found('plain', `A run has this state: ${whoIs(run)}`, sentences(beat, last), inside);
    case 'none':
      return found('plain', 'No run has this state', sentences('The last one has ended.', last), start);
    case 'silent':
      return found(
        'bad',
        'The run that had this state seems to have died',
        sentences(
          run.silentMs === null
            ? 'It left its lock file, which no process here holds. Only a run in another container could still have it.'
            : `There has been no heartbeat from ${whoIs(run)} for ${wholeSeconds(run.silentMs)}.`,
          last,
        ),
        start,
      );
    case 'unknown':
      return found('plain', 'Whether a run has this state is not known', last, inside);
  }
}

/** From 0 to 1, where it is known. */
export function rebuiltShare({ rows, rowsTotal }: Rebuild): number | null {
  return rows === null || !rowsTotal ? null : Math.min(1, rows / rowsTotal);
}

export function rebuildFindings(overview: Overview): Finding[] {
  const { store, timeMs } = overview;
  if (!store?.rebuild) return [];
  const { names, rows, rowsTotal, startedMs } = store.rebuild;
  const share = rebuiltShare(store.rebuild);
  if (isUnattended(overview)) {
    return [
      {
        id: 'rebuild',
        level: 'warn',
        headline: `The rebuild of ${quoted(names)} did not finish`,
        detail: 'It has changed nothing.',
        advice: 'Start it again.',
      },
    ];
  }
  return [
    {
      id: 'rebuild',
      level: 'plain',
      headline: `Rebuilding ${quoted(names)}${share === null ? '' : `: ${percent(Math.floor(share * 100) / 100)}`}`,
      detail: sentences(
        rows !== null &&
          `It has read ${grouped(rows)} of ${plural(rowsTotal ?? 0, 'row')} in ${wholeSeconds(timeMs - startedMs!)}.`,
        'Until it ends, no new input is read, and queries get the old values.',
      ),
      advice: 'Wait. A stop or a crash changes nothing, and the rebuild then starts over.',
    },
  ];
}

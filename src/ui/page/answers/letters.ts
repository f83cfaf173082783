// Rows that were set aside, and whether that is happening to the input as a whole.
import { total } from '../../../base/total.ts';
import type { Overview } from '../../shapes.ts';
import { grouped, plural } from '../words.ts';
import type { Finding } from './finding.ts';

const LATELY_MS = 60_000;
/** Fewer are no pattern. */
const LETTERS_MIN = 5;

/** How many rows the latest commits set aside, if that is a large part of what they read. */
export function lettersLately({ store, timeMs }: Overview): number | undefined {
  const commits = store?.commits.filter((commit) => timeMs - commit.timeMs < LATELY_MS) ?? [];
  const rows = total(commits, (commit) => commit.rows);
  const letters = total(commits, (commit) => commit.deadLetters);
  return store?.deadLetters && letters >= Math.max(LETTERS_MIN, rows / 2) ? letters : undefined;
}

export function letterFindings(overview: Overview): Finding[] {
  const count = overview.store?.deadLetters;
  if (!count) return [];
  const lately = lettersLately(overview);
  return [
    {
      id: 'letters',
      level: lately ? 'bad' : 'warn',
      headline: `${plural(count, 'dead letter')}${lately ? ': much of the new input is set aside' : ''}`,
      detail: lately
        ? `The latest commits alone set ${grouped(lately)} rows aside. They are not in the results.`
        : 'Rows were set aside, and are not in the results.',
      advice:
        'Read why under Details. Mend the cause, and --retry-dead-letters counts those that were unreadable or threw.',
      panel: 'letters-card',
    },
  ];
}

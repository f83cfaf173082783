// The source contract, as things that a run may do to a source.
import { formatDuration } from '../../base/duration.ts';
import { soleOf } from '../../connectors/sole.ts';
import type { Source } from '../../contracts/source.ts';
import { breach, pause, unfit, type Rule } from './rules.ts';
import { Reader, type Committed, type SourceBench } from './source-bench.ts';

// Taken at load, so that a test runner's fake timers do not stop the check.
const now = performance.now.bind(performance);

const ROWS = 12;
const ALL = { limit: 1000 };
const POLL_MS = 10;
const BY_POSITION =
  'Let read depend only on the position that it is given, not on a cursor or buffer of its own.';

/** A run on an input of `ROWS` rows, which came in two lots. */
async function started(bench: SourceBench): Promise<Reader> {
  await bench.add(ROWS - 5);
  await bench.add(5);
  return new Reader(bench);
}

function outlivesRuns(source: Source<unknown>): void {
  if (soleOf(source)?.maker === 'pushSource')
    unfit('pushed rows wait in memory, and a push whose run ends first is rejected, to be sent again.');
}

/** Reads as a following run does, until all that was added has come, or time is up. */
async function follow(bench: SourceBench, reader: Reader, when: string): Promise<void> {
  for (const endMs = now() + bench.timeoutMs; ; await pause(POLL_MS)) {
    await reader.toEnd(() => reader.batch(ALL));
    if (reader.committed.rows.length >= bench.added.length || now() > endMs) return reader.expect(when);
  }
}

export const SOURCE_RULES: Readonly<Record<string, Rule<SourceBench>>> = {
  read: {
    asks: 'Reading on from each position gives every row once, and then nothing. Each position can be stored.',
    mend:
      'Return the position after the rows, as plain data, and with no rows the position that was given. See too ' +
      'that the rows have the form that "row" makes, or give "pick".',
    async run(bench) {
      const reader = await started(bench);
      await reader.toEnd(() => reader.batch(ALL));
      reader.expect('At the end of the input');
    },
  },

  limit: {
    asks: 'A read gives at most its limit, and any limit leads to the same rows.',
    mend:
      'Give at most "limit" rows, and the position after the last one given. A position must tell any two rows ' +
      'apart, which a timestamp does not.',
    async run(bench) {
      const reader = await started(bench);
      let batches = 0;
      await reader.toEnd(() => reader.batch({ limit: [1, 1, 2, 1, 3][batches++ % 5]! }));
      if (reader.overrun) breach(reader.overrun);
      reader.expect('With limits of 1 to 3');
    },
  },

  'read twice': {
    asks: 'A position that is read again, as after a batch that failed, gives its rows again.',
    mend: `${BY_POSITION} Delete or acknowledge input only in committed.`,
    async run(bench) {
      const reader = await started(bench);
      await reader.toEnd(async () => {
        await reader.batch({ limit: 5 });
        return reader.batch({ limit: 3 });
      });
      reader.expect('After each batch was read, dropped and read again');
    },
  },

  'read at once': {
    asks: 'A read gives the right rows while an abandoned one of the same position is still under way.',
    mend: `${BY_POSITION} Or let reads take turns.`,
    async run(bench) {
      const reader = await started(bench);
      await reader.toEnd(() => reader.batch({ limit: 3, hasRival: true }));
      reader.expect('After each position was read by two calls at once');
    },
  },

  resume: {
    asks: 'After a crash, a new instance goes on from the committed positions.',
    mend:
      'Put all that is needed into the position, and give a partition the same id in every run. In committed, ' +
      'delete or acknowledge nothing beyond the position.',
    async run(bench) {
      let reader = await started(bench);
      outlivesRuns(reader.source);
      for (const limit of [1, 2, 4]) {
        const next = await reader.batch({ limit });
        await reader.batch({ limit: 3, after: next });
        if (next) await reader.commit(next);
        await reader.close();
        reader = new Reader(bench, { from: reader.committed });
      }
      await reader.toEnd(() => reader.batch(ALL));
      reader.expect('After three crashes, each with a batch that was read and not committed');
    },
  },

  rewind: {
    asks: 'Any position that was once committed can be read from, with any limit, as after a restore or a reset.',
    mend: `${BY_POSITION} If committed input is deleted, set replayable: false.`,
    async run(bench) {
      const first = await started(bench);
      const { replayable, snapshots } = first.source;
      if (replayable === false || snapshots)
        unfit('the source says that committed rows cannot be read again.');
      const commits: Committed[] = [];
      await first.toEnd(() => (commits.push(first.committed), first.batch({ limit: 1 })));
      await first.close();
      const reader = new Reader(bench);
      for (const [index, from] of [...commits.entries()].reverse()) {
        const limit = [2, 3, 5, 1000][index % 4]!;
        reader.committed = from;
        await reader.toEnd(() => reader.batch({ limit }));
        reader.expect(`From the positions after ${from.rows.length} rows, with a limit of ${limit}`);
      }
    },
  },

  reopen: {
    asks: 'An instance that was closed can serve a later run, which finds the rows that have come since.',
    mend: 'Connect on first use, not when the source is made, and forget the connection in close.',
    async run(bench) {
      const first = await started(bench);
      await first.toEnd(() => first.batch(ALL));
      await first.close();
      const later = new Reader(bench, { source: first.source, from: first.committed });
      await bench.add(3);
      await later.toEnd(() => later.batch(ALL));
      later.expect('After a second run');
    },
  },

  follow: {
    asks: 'A run that follows its input finds the rows that come after it has reached the end.',
    mend: 'At the end, return no rows and the position that was given, and look again in each read.',
    async run(bench) {
      await bench.add(2);
      const reader = new Reader(bench, { follow: true });
      await follow(bench, reader, 'At the end of the input');
      await bench.add(3);
      await follow(bench, reader, `${formatDuration(bench.timeoutMs)} after more rows came`);
    },
  },

  wait: {
    asks: 'wait resolves for a row that comes after the call, even while it is still setting itself up.',
    mend: 'Subscribe first and then look for rows, or resolve when in doubt. Without wait, a run polls.',
    async run(bench) {
      await bench.add(2);
      const reader = new Reader(bench, { follow: true });
      const { source } = reader;
      if (!source.wait) unfit('the source has no wait, so a run polls it.');
      await follow(bench, reader, 'At the end of the input');
      const ended = new AbortController();
      try {
        const before = await reader.list();
        const waits = before.map(async ({ id }) => source.wait!(id, ended.signal));
        // A run also wakes when one fails.
        const woken = Promise.race(waits).catch(() => {});
        await bench.add(1);
        // It finds a new partition by listing.
        if ((await reader.list()).length === before.length) await bench.call('wait', () => woken);
        await follow(bench, reader, 'After wait resolved');
      } finally {
        ended.abort();
      }
    },
  },

  check: {
    asks: 'check passes on a sound input, takes and writes nothing, and does not disturb a run that is reading.',
    mend: 'In check, only look, take no lock, and use a connection of its own, which it closes.',
    async run(bench) {
      const reader = await started(bench);
      if (!reader.source.check) unfit('the source has no check, so a deploy cannot prove it first.');
      let batches = 0;
      await reader.toEnd(async () => {
        for (const source of batches++ < 2 ? [bench.newSource(), reader.source] : [])
          await bench.unchanged(() => reader.check(source));
        return reader.batch({ limit: 4 });
      });
      reader.expect('After check was called before and beside a run');
    },
  },
};

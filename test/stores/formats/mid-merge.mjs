// The commits of 2-mid-merge.db, which has runs that are half folded, and others that are being merged. They may not change.
// To freeze a later format: node test/stores/formats/mid-merge.mjs PATH
import { openSqliteStore } from '../../../dist/.modules/stores/sqlite/store.js';

const range = (length) => Array.from({ length }, (_, i) => i);

/** Each changes some of 400 places, and sets or deletes a timer for each. */
export const COMMITS = range(7).map((commit) =>
  range(400)
    .filter((i) => (i + commit) % (2 + (commit % 3)) === 0)
    .map((i) => ({
      key: JSON.stringify(`é${i >> 1}`),
      subkey: i % 2 ? `a b\x01${i}` : '',
      value:
        (i + commit) % 7 === 0
          ? null
          : i % 3
            ? i / 8 + commit
            : JSON.stringify({ commit, note: 'é'.repeat(i % 4 ? 0 : 200) }),
      time: i - 200,
    })),
);

function writesOf(changes) {
  const column = (field) => changes.map((change) => change[field] ?? null);
  const details = { subkeys: column('subkey'), shown: column(), starts: column(), ends: column() };
  const timers = (isSet) =>
    changes
      .filter(({ value }) => (value !== null) === isSet)
      .map(({ key, subkey, time, value }) => ({
        time,
        phase: 1,
        key,
        id: subkey,
        value: JSON.stringify(value),
      }));
  return {
    entries: [{ name: 's', keys: column('key'), values: column('value'), details }],
    timers: [{ name: 's', clock: 'event', set: timers(true), deleted: timers(false) }],
  };
}

if (process.argv[1] === import.meta.filename) {
  const { Upkeep } = await import('../../../dist/.modules/stores/sqlite/upkeep.js');
  const limits = { directLines: 0, runsMax: 3, smallStep: 1, largeStep: 1e6 };
  const store = openSqliteStore(':memory:', { limits });
  const upkeep = new Upkeep(store.file, limits);
  await store.alter({ pipeline: 'p', declare: [{ name: 's', kind: 'aggregate', detail: 'sum' }], reset: [] });
  const head = await store.recover('me', true);
  const commit = async (txid, writes) => {
    const handles = [await store.stage(head, writes)];
    await store.commit({ ...head, txid, sequence: txid, timeMs: 0, more: false, due: false, handles });
  };
  for (const [i, changes] of COMMITS.entries()) {
    await commit(i + 1, writesOf(changes));
    if (i === 1) upkeep.step(9000, 'ended');
  }
  await store.savepoint(process.argv[2]);
}

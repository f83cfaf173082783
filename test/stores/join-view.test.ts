import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { setView } from '../../src/stores/sqlite/schema.ts';
import { tempDir } from '../support/files.ts';
import { joinView } from './join-view.ts';

test.each([false, true])(
  'the view has a row for each row of a join, looking through runs: %s',
  async (hasRuns) => {
    const state = join(tempDir(), 'state.db');
    const { shown, expected } = await joinView(state, () => {
      const db = new Database(state);
      if (hasRuns) setView(db, true, true);
      const rows = db.prepare('SELECT name, key, value FROM state').all();
      db.close();
      return rows;
    });
    expect(shown).toEqual(expected);
  },
);

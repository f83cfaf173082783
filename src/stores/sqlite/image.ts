// All of a small state as plain rows, so that the simulator can copy one with no file.
import type { Image } from '../../contracts/snapshot.ts';
import type { Connection } from './connection.ts';
import { updateHead } from './head.ts';
import { clearNotes } from './notes.ts';
import { keepViewInStep } from './tree/runs.ts';

export function imageOf(file: Connection): Image {
  const tables = file
    .sql<string>(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'notes'`)
    .pluck()
    .all();
  return tables.map((name) => [
    name,
    file.raw<unknown[]>(`SELECT ${name}.* FROM ${name}`).safeIntegers().all(),
  ]);
}

/** Replaces all that the file holds. Its prepared statements stay valid. */
export function loadImage(file: Connection, image: Image, lineage: string): Promise<void> {
  return file.write(() => {
    keepViewInStep(file);
    clearNotes(file);
    for (const [table, rows] of image) {
      file.sql(`DELETE FROM ${table}`).run();
      for (const row of rows) file.sql(`INSERT INTO ${table} VALUES (${row.map(() => '?').join()})`).run(row);
    }
    file.forget();
    updateHead(file, { lineage });
  });
}

// The table of notes is made with the first, so a file that never had one is as any release makes it.
import type { Connection } from './connection.ts';

const hasNotes = (file: Connection): boolean =>
  file.value(`SELECT 1 FROM sqlite_schema WHERE name = 'notes'`) !== undefined;

export function readNotes(file: Connection): Map<string, string> {
  return new Map(hasNotes(file) ? file.raw<[string, string]>('SELECT key, text FROM notes').all() : []);
}

export function writeNote(file: Connection, key: string, text: string | undefined): void {
  file.db.exec('CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, text TEXT) WITHOUT ROWID');
  if (text === undefined) file.sql('DELETE FROM notes WHERE key = ?').run(key);
  else file.sql('REPLACE INTO notes VALUES (?, ?)').run(key, text);
}

export function clearNotes(file: Connection): void {
  if (hasNotes(file)) file.sql('DELETE FROM notes').run();
}

// Freezes the current storage format, once, before it is released: node test/stores/formats/freeze.mjs VERSION FOLDER
// The folder is made and removed. Its path is stored, so choose one that is not temporary, such as /srv/shop.
import { constants, copyFileSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { start } from 'leister';
import { everyState, writeEarlierInput } from './every-state.mjs';

const [version, dir] = process.argv.slice(2);
mkdirSync(dir);
const state = join(dir, 'state.db');
writeEarlierInput(dir);
// The sink fails, so that its rows stay in the outbox.
const pipeline = everyState(dir, { refuses: 'y', write: () => Promise.reject(new Error('down')) });
const job = await start(pipeline, { state, onError: 'dead-letter' });
await job.done.catch(() => {});
const db = new Database(state);
// Small pages keep the file small.
db.pragma('page_size = 1024');
db.prepare('VACUUM INTO ?').run(join(dir, 'frozen.db'));
db.close();
copyFileSync(join(dir, 'frozen.db'), join(import.meta.dirname, `${version}.db`), constants.COPYFILE_EXCL);
rmSync(dir, { recursive: true });

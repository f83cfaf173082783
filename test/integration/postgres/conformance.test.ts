import { afterAll, beforeAll } from 'vitest';
import { storeConformance } from '../../stores/conformance.ts';
import { startPostgres } from '../servers/postgres.mjs';

let server;
let database: string;
let count = 0;
beforeAll(async () => {
  server = await startPostgres();
  // A database whose own order of text is not by code point, and whose defaults are all unhelpful.
  database = await server.newDatabase(`LOCALE_PROVIDER icu ICU_LOCALE 'en'`);
  for (const setting of [
    'extra_float_digits = -3',
    'standard_conforming_strings = off',
    `search_path = ''`,
  ]) {
    await server.query(`ALTER ROLE leister SET ${setting}`);
  }
});
afterAll(() => server?.stop());

storeConformance(async () => `${database}?namespace=${encodeURIComponent(`State "${++count}"; --`)}`);

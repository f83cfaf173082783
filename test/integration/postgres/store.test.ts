import { afterAll, beforeAll } from 'vitest';
import { startPostgres } from '../servers/postgres.mjs';
import { storeSuite } from '../store-suite.ts';

let server;
beforeAll(async () => void (server = await startPostgres()));
afterAll(() => server?.stop());

storeSuite(() => server);

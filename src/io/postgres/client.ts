import type * as Pg from 'pg';
import { forClient } from './url.ts';

export const CONNECT_TIMEOUT_MS = 10_000;
export const APPLICATION = 'leister';

/** A client that has yet to connect. It gives up no statement by itself, whatever the URL or its global defaults say. */
export function newClient(
  pg: typeof Pg,
  url: string,
  config: Pg.ClientConfig & { replication?: string },
): Pg.Client {
  const client = new pg.Client({
    connectionString: forClient(url).connectionString,
    application_name: APPLICATION,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    ...config,
  });
  (
    client as unknown as { connectionParameters: { query_timeout: number } }
  ).connectionParameters.query_timeout = 0;
  return client;
}

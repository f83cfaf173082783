// The ways into state on a Redis server.
import { randomUUID } from 'node:crypto';
import { isLeisterError, preview, refuse } from '../../base/errors.ts';
import type { StoreServer } from '../../contracts/snapshot.ts';
import type { Head } from '../../contracts/store.ts';
import { parseAddress } from '../../io/redis/address.ts';
import { RedisConnection } from '../../io/redis/connection.ts';
import { warningsAbout } from '../../io/redis/settings.ts';
import { redisHeartbeat } from './heartbeat.ts';
import { Namespace } from './namespace.ts';
import { RedisReader } from './reader.ts';
import { createHead, restore } from './snapshot.ts';
import { RedisStore } from './store.ts';

function namespaceOf(url: string, isRun: boolean): Namespace {
  const address = parseAddress(url, ['namespace']);
  const name = address.parameters.get('namespace');
  if (name !== null && !/^[\w.-]+$/.test(name)) {
    refuse(
      'USAGE',
      `The namespace ${preview(name)} cannot be used. Give it only letters, digits, "_", "." and "-".`,
    );
  }
  const shown = address.shown + (name === null ? '' : `?namespace=${name}`);
  return new Namespace(new RedisConnection(address), shown, `leister:${name ?? 'leister'}:`, isRun);
}

async function closingOnError<T>(space: Namespace, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    space.connection.close();
    throw error;
  }
}

const emptyHead = (): Head => ({
  pipeline: null,
  lineage: randomUUID(),
  owner: '',
  attempt: 0,
  txid: 0,
  rows: 0,
  progress: { watermarks: [], drain: null, drained: false },
  last: null,
});

export const redisServer: StoreServer = {
  async read(url) {
    const space = namespaceOf(url, false);
    await closingOnError(space, () => space.head());
    return new RedisReader(space);
  },

  async open(url, notice) {
    const space = namespaceOf(url, true);
    await closingOnError(space, async () => {
      await space.head().catch((error: unknown) => {
        if (!isLeisterError(error, 'NO_STATE')) throw error;
        return createHead(space, emptyHead(), { names: [], letterIdMax: 0 }, false);
      });
      if (notice) for (const warning of await warningsAbout(space.connection, 'commits')) notice(warning);
    });
    return Object.assign(new RedisStore(space), { heartbeat: redisHeartbeat(space) });
  },

  heartbeat(url) {
    const space = namespaceOf(url, true);
    return { ...redisHeartbeat(space), close: () => space.connection.close() };
  },

  async restore(url, snapshot, overwrite) {
    const space = namespaceOf(url, false);
    await restore(space, snapshot, overwrite).finally(() => space.connection.close());
  },
};

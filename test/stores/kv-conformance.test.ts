// The shared key-value store on a server in memory, which stands in for the one that zookeeper:// names.
import { afterAll, beforeAll, describe } from 'vitest';
import { kvServer } from '../../src/stores/kv/server.ts';
import { TUNING } from '../../src/stores/kv/tuning.ts';
import { zookeeperServer } from '../../src/stores/zookeeper/server.ts';
import { storeConformance } from './conformance.ts';
import { kvContract } from './kv-contract.ts';
import { MemoryKv } from './kv-memory.ts';

const servers = new Map<string, MemoryKv>();
const connect = (url: string) => servers.get(url)!;

async function newState() {
  const url = `zookeeper://memory/${servers.size}`;
  servers.set(url, new MemoryKv({ valueBytes: 30_000 }));
  return url;
}

const real = { ...zookeeperServer };
const small = {
  leafBytes: 2000,
  indexBytes: 600,
  mergeBytes: 8000,
  fanIn: 8,
  garbageBlocks: 1,
  cacheBytes: 50_000,
};
beforeAll(() => void Object.assign(zookeeperServer, kvServer(connect, { ...TUNING, ...small })));
afterAll(() => void Object.assign(zookeeperServer, real));

describe('the server in memory', () => kvContract(connect, newState));
storeConformance(newState);

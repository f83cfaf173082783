import type { StoreServer } from '../../contracts/snapshot.ts';
import { kvServer } from '../kv/server.ts';
import { ZooKeeperBackend } from './backend.ts';

export const zookeeperServer: StoreServer = kvServer((url) => new ZooKeeperBackend(url));

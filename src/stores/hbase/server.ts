import type { StoreServer } from '../../contracts/snapshot.ts';
import { kvServer } from '../kv/server.ts';
import { connectHBase } from './backend.ts';

export const hbaseServer: StoreServer = kvServer(connectHBase);

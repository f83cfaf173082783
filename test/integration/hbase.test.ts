// One file, so that all of these share one server.
import { afterAll, beforeAll, vi } from 'vitest';
import { setUp, tearDown } from './hbase/support.ts';
import './hbase/sink.ts';
import './hbase/late-writes.ts';
import './hbase/refusals.ts';
import './hbase/fraud.ts';
import './hbase/store.ts';

vi.hoisted(() => (process.env.KILLS ??= '2'));

beforeAll(setUp);
afterAll(tearDown);

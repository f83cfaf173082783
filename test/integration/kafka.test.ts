// One file, so that all of these share one broker. Those that kill it come last.
import { afterAll, beforeAll } from 'vitest';
import { setUp, tearDown } from './kafka/support.ts';
import './kafka/source.ts';
import './kafka/replay.ts';
import './kafka/sink.ts';
import './kafka/check.ts';
import './kafka/spout.ts';
import './kafka/dashboard.ts';
import './kafka/security.ts';
import './kafka/damage.ts';
import { beginSlowWork, endSlowWork } from './kafka/slow.ts';
import './kafka/crashes.ts';

beforeAll(() => setUp().then(beginSlowWork));
afterAll(() => endSlowWork().finally(tearDown));

import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { connectHBase } from '../../../src/stores/hbase/backend.ts';
import { openReader, takeStore } from '../../../src/stores/open-store.ts';
import { killOnHBase } from '../../soak/hbase/kills.mjs';
import { storeConformance } from '../../stores/conformance.ts';
import { kvContract } from '../../stores/kv-contract.ts';
import { storeSuite } from '../store-suite.ts';
import { hbase, PASSWORD, proxy, startProxy } from './support.ts';

let count = 0;
const newState = async (url: string = hbase.url) => `${url}?namespace=s${++count}`;

describe('the back end', () => {
  kvContract(connectHBase, newState);

  test('a table that is missing holds no state, and one that is unfit or cannot be made is refused', async () => {
    await expect(openReader(`${hbase.url}?table=missing`)).rejects.toMatchObject({ code: 'NO_STATE' });
    const [expiring, other] = await Promise.all([hbase.newTable({ d: { TTL: '60' } }), hbase.newTable()]);
    for (const [parameter, message] of [
      [`table=${expiring}`, /has a TTL/],
      [`table=${other}`, /no family "d"/],
      ['table=no:where', /NamespaceNotFound.*create 'no:where', 'd'/],
      ['namespace=a.b', /its namespace must be/],
    ] as const)
      await expect(takeStore(`${hbase.url}?${parameter}`)).rejects.toThrow(message);
  });

  test('a read that the gateway passes off as empty is not believed', async () => {
    let scans = 0;
    const url = await proxy((path) => {
      // The gateway answers so when the region server has thrown.
      if (path.includes('multiget')) return { status: 404, text: 'No rows found.\r\n' };
      return path.includes('*') && scans++ === 0 ? 500 : undefined;
    });
    const kv = connectHBase(await newState(url));
    onTestFinished(() => kv.close());
    await kv.prepare();
    await kv.put([['a', Buffer.from('1')]]);
    await expect(kv.get(['a'])).rejects.toMatchObject({ code: 'UNREACHABLE' });
    expect(await kv.get(['a', 'b'])).toEqual([Buffer.from('1'), undefined]);
  });

  test('a swap is seen although the record is dated after the clock of its server', async () => {
    const kv = connectHBase(`${hbase.url}?namespace=ahead`);
    onTestFinished(() => kv.close());
    await kv.prepare();
    const Cell = ['value', 'version'].map((name) => ({
      column: btoa(`d:${name}`),
      $: btoa('1'),
      timestamp: 4e12,
    }));
    await hbase.request('PUT', 'leister/row', { Row: [{ key: btoa('ahead.r.head'), Cell }] });
    expect(await kv.swap('head', '1', Buffer.from('2'))).toBe(true);
    expect((await kv.read('head'))!.value.toString()).toBe('2');
  });
});

describe('the store', () => storeConformance(newState));

test('state and table are exact after kills of a run that writes both', async () => {
  const kills = Number(process.env.KILLS);
  expect(await killOnHBase(hbase, { seed: 1, kills })).toMatchObject({ kills });
}, 900_000);

// On a local folder HBase does not promise to survive its own kill, so here it is the gateway that dies.
describe('the command', () => {
  let front: Awaited<ReturnType<typeof startProxy>>;
  let isDown = false;
  beforeAll(async () => void (front = await startProxy()));
  afterAll(() => front?.stop());
  storeSuite(() => ({
    password: PASSWORD,
    newState: () => newState(front.url),
    async kill() {
      isDown = true;
      await hbase.processes.gateway.kill();
    },
    async restart() {
      if (isDown) await hbase.processes.gateway.start();
      isDown = false;
    },
  }));
});

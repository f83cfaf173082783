// What every back end of the key-value store must do.
import { expect, onTestFinished, test } from 'vitest';
import type { KvBackend, KvConnect } from '../../src/stores/kv/contract.ts';

const bytes = (length: number, seed = 0) =>
  Buffer.from(Uint8Array.from({ length }, (_, i) => (i * 31 + (i >> 8) + seed) % 256));
const hex = (values: (Buffer | undefined)[]) => values.map((value) => value?.toString('hex'));

/** `newState` gives a URL that holds nothing yet. */
export function kvContract(connect: KvConnect, newState: () => Promise<string>) {
  function join(url: string) {
    const kv = connect(url);
    onTestFinished(() => kv.close());
    return kv;
  }

  /** Two connections to one new state. */
  async function prepared(): Promise<[KvBackend, KvBackend]> {
    const url = await newState();
    const pair: [KvBackend, KvBackend] = [join(url), join(url)];
    await Promise.all(pair.map((kv) => kv.prepare()));
    return pair;
  }

  test('a new place is empty, before and after it is prepared, and apart from every other', async () => {
    const [other] = await prepared();
    await other.swap('head', undefined, bytes(1));
    await other.put([['a', bytes(1)]]);
    const kv = join(await newState());
    for (let twice = 0; twice < 2; twice++) {
      expect([await kv.read('head'), await kv.get(['a']), await kv.list('', 9)]).toEqual([
        undefined,
        [undefined],
        [],
      ]);
      await kv.prepare();
    }
    await other.prepare();
    expect(await other.list('', 9)).toEqual(['a']);
  });

  test('a swap needs the present version, which never comes back', async () => {
    const [kv, other] = await prepared();
    const versions: (string | undefined)[] = [undefined];
    for (const value of [bytes(3), bytes(3), bytes(300, 1), bytes(3)]) {
      expect(await kv.swap('head', versions.at(-1), value)).toBe(true);
      for (const stale of versions) expect(await other.swap('head', stale, bytes(9))).toBe(false);
      const record = (await other.read('head'))!;
      expect(hex([record.value])).toEqual(hex([value]));
      versions.push(record.version);
    }
    expect(await kv.swap('absent', versions.at(-1), bytes(1))).toBe(false);
    expect(await kv.read('absent')).toBeUndefined();
  });

  test('of swaps that race, one wins', async () => {
    const pair = await prepared();
    for (let round = 0; round < 10; round++) {
      const version = (await pair[0].read('head'))?.version;
      const won = await Promise.all([0, 1, 2, 3].map((i) => pair[i % 2]!.swap('head', version, bytes(4, i))));
      expect(won.filter(Boolean)).toHaveLength(1);
      expect(hex([(await pair[1].read('head'))!.value])).toEqual(hex([bytes(4, won.indexOf(true))]));
    }
  });

  test('blocks are put, got, listed and removed in bulk, apart from the records', async () => {
    const [kv, other] = await prepared();
    const all = Array.from({ length: 1200 }, (_, i): [string, Buffer] => [
      `${(i * 7919) % 1201}-${'k'.repeat(i % 90)}`,
      bytes(1 + ((i * 13) % 2500), i),
    ]);
    const keys = all.map(([key]) => key);
    await kv.swap(keys[0]!, undefined, bytes(2));
    await kv.swap('head', undefined, bytes(2));
    await Promise.all([kv.put(all), kv.put(all.slice(0, 5)), kv.put([]), kv.remove([]), kv.now()]);
    expect(await other.get([])).toEqual([]);
    expect(hex(await other.get(['head', ...keys, keys[0]!]))).toEqual(
      hex([undefined, ...all.map(([, value]) => value), all[0]![1]]),
    );

    await other.remove(['absent', ...keys.filter((_, i) => i % 3 === 0)]);
    const kept = keys.filter((_, i) => i % 3 !== 0).sort();
    expect((await kv.get(keys)).map(Boolean)).toEqual(keys.map((_, i) => i % 3 !== 0));
    for (const after of ['', kept[0]!, '5', '55-~', kept.at(-1)!, '~']) {
      for (const limit of [1, 70, 5000])
        expect(await kv.list(after, limit)).toEqual(kept.filter((key) => key > after).slice(0, limit));
    }
    expect(hex([(await kv.read(keys[0]!))!.value])).toEqual(hex([bytes(2)]));
  });

  test('values may be as long as the limit says, several to a call', async () => {
    const [kv, other] = await prepared();
    const values = [0, 1, 2].map((seed) => bytes(kv.limits.valueBytes, seed));
    await kv.put(values.map((value, i) => [`${i}`, value]));
    await kv.swap('head', undefined, values[0]!);
    expect(await kv.swap('head', (await kv.read('head'))!.version, values[1]!)).toBe(true);
    const found = [...(await other.get(['0', '1', '2'])), (await other.read('head'))!.value];
    expect(found.map((value) => values.findIndex((one) => one.equals(value!)))).toEqual([0, 1, 2, 1]);
  });

  test("the clock is the server's, which is this machine's", async () => {
    const [kv] = await prepared();
    const [before, now, after] = [Date.now(), await kv.now(), Date.now()];
    expect(now).toBeGreaterThanOrEqual(before - 50);
    expect(now).toBeLessThanOrEqual(after + 50);
  });
}

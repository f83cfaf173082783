import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decode, encode, fromStored, toStored } from '../../src/base/codec.ts';
import { formatDuration, parseDuration } from '../../src/base/duration.ts';
import { compareText, encodeKey, hashText } from '../../src/base/key.ts';

const field = fc.oneof(
  fc.string(),
  fc.constantFrom('$bigint', '$object', '$date', '$map', '$x', '__proto__'),
);
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { depthSize: 'small' },
    fc.constantFrom(null, undefined, true, -0, NaN, Infinity, -Infinity, '\ud800', '{"$bigint":"1"}'),
    fc.double(),
    fc.bigInt(),
    fc.string({ unit: 'binary' }),
    fc.date({ noInvalidDate: true }),
    fc.uint8Array(),
    fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    fc.array(tie('value')),
    fc.array(fc.tuple(field, tie('value')), { maxLength: 3 }).map(Object.fromEntries),
    fc.array(fc.tuple(tie('value'), tie('value')), { maxLength: 3 }).map((pairs) => new Map(pairs)),
    fc.array(tie('value'), { maxLength: 3 }).map((items) => new Set(items)),
  ),
}));

test('every storable value comes back equal, also through UTF-8', () => {
  fc.assert(
    fc.property(value, (given) => {
      expect(decode(Buffer.from(encode(given)).toString())).toStrictEqual(given);
      expect(fromStored(toStored(given))).toStrictEqual(given);
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test('plain values are plain JSON', () => {
  expect(encode({ a: [1, 'x', null], $price: 2 })).toBe('{"a":[1,"x",null],"$price":2}');
  expect(encode({ id: 2n ** 64n })).toBe('{"id":{"$bigint":"18446744073709551616"}}');
});

test('plain values have the text that JSON.stringify gives them', () => {
  const nearBillions = fc.tuple(fc.integer({ min: -9e6, max: 9e6 }), fc.integer({ min: -2, max: 2 }));
  const { plain } = fc.letrec((tie) => ({
    plain: fc.oneof(
      { depthSize: 'small' },
      fc.constantFrom(
        null,
        true,
        false,
        '"\\',
        '\x7f\xff',
        'é\n',
        'Ā',
        '"'.repeat(16_300),
        'x'.repeat(16_340),
      ),
      fc.maxSafeInteger(),
      nearBillions.map(([billions, off]) => billions * 1e9 + off + 0),
      fc.double({ noNaN: true, noDefaultInfinity: true }).map((number) => number + 0),
      fc.string(),
      fc.array(tie('plain')),
      fc.dictionary(fc.string(), tie('plain'), { maxKeys: 4 }),
    ),
  }));
  fc.assert(
    fc.property(plain, (given) => void expect(encode(given)).toBe(JSON.stringify(given))),
    { seed: 1, numRuns: 1000 },
  );
  for (const item of [[], {}, 7]) {
    for (let count = 10_890; count < 10_930; count++) {
      const long = { items: Array(count).fill(item), last: [[[{}]]] };
      expect(encode(long)).toBe(JSON.stringify(long));
    }
  }
  const encodesItself = {
    a: 'first',
    get b() {
      return encode({ other: 1 });
    },
  };
  expect(encode(encodesItself)).toBe('{"a":"first","b":"{\\"other\\":1}"}');
});

test('what would change is refused, by name and place', () => {
  class Money {}
  const loop: any = {};
  loop.self = loop;
  let deep: unknown = 0;
  for (let i = 0; i < 100_000; i++) deep = [deep];
  expect(() => encode({ cart: [new Money()] })).toThrow('An instance of Money at .cart[0] cannot be stored');
  expect(() => encode({ toJSON() {} })).toThrow('A function at .toJSON');
  expect(() => encode(Symbol())).toThrow('A symbol');
  expect(() => encode(new Float64Array(1))).toThrow('An instance of Float64Array');
  expect(() => encode(/a/.exec('a'))).toThrow('the extra field "index"');
  expect(() => encode(loop)).toThrow('A circular reference at .self');
  expect(() => encode('x'.repeat(2 ** 27))).toThrow('over 134217728 characters');
  expect(() => encode(deep)).toThrow('nested over 200 deep');
});

test('keys of different types differ, and -0 is 0', () => {
  const keys = [1, '1', 1n, [1], '[1]', true, 'true', null, 'null', ['a', 'b'], ['a,b'], '\ud800', '\ufffd'];
  expect(new Set(keys.map(encodeKey)).size).toBe(keys.length);
  expect(encodeKey([-0])).toBe('[0]');
  for (const bad of [undefined, NaN, {}, new Date(), [[1]], [undefined]]) {
    expect(() => encodeKey(bad)).toThrow('is not a key');
  }
  expect(() => encodeKey('x'.repeat(70_000))).toThrow('over 65536 characters');
});

test('the stored hash is FNV-1a with a final mix', () => {
  const model = (text: string) => {
    let hash = 0x811c9dc5n;
    for (const unit of text.split('')) hash = ((hash ^ BigInt(unit.charCodeAt(0))) * 0x01000193n) % 2n ** 32n;
    hash = ((hash ^ (hash >> 15n)) * 0x85ebca6bn) % 2n ** 32n;
    return Number((hash ^ (hash >> 13n)) % 2n ** 30n);
  };
  fc.assert(
    fc.property(fc.string({ unit: 'binary' }), (text) => hashText(text) === model(text)),
    { seed: 1 },
  );
});

test('text is ordered as its UTF-8 bytes are', () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'é', '\uffff', '😀', '😁'), maxLength: 3 });
  fc.assert(
    fc.property(
      text,
      text,
      (a, b) => Math.sign(compareText(a, b)) === Buffer.from(a).compare(Buffer.from(b)),
    ),
    { seed: 1, numRuns: 500 },
  );
});

test('durations', () => {
  expect(['500ms', '1.1s', '5m', '1h', '7d', '250', 0].map((text) => parseDuration(text, 'lag'))).toEqual([
    500, 1100, 300_000, 3_600_000, 604_800_000, 250, 0,
  ]);
  for (const bad of ['5 minutes', '1M', '', -1, 0.5, NaN])
    expect(() => parseDuration(bad, 'lag')).toThrow(/^lag is/);
  expect([0, 1500, 90_000, 172_800_000].map(formatDuration)).toEqual(['0ms', '1500ms', '90s', '2d']);
});

// Jest itself is in test/package. Here a context of `node:vm` stands for the other realm.
import { runInNewContext as foreign } from 'node:vm';
import { expect, test } from 'vitest';
import { decode, encode } from '../../src/base/codec.ts';
import { isUnreachable, messageOf } from '../../src/base/errors.ts';
import { isNativePromise } from '../../src/base/realm.ts';
import { toJson } from '../../src/connectors/json.ts';
import { Serializers } from '../../src/hosts/local/serializers.ts';
import { canonical } from '../../src/testing/canonical.ts';

const VALUE = `({ at: new Date(5), tags: new Set(['a']), by: new Map([[1, [{}]]]), raw: new Uint8Array([7]) })`;
const own = { at: new Date(5), tags: new Set(['a']), by: new Map([[1, [{}]]]), raw: new Uint8Array([7]) };

test('a value of another realm is stored, written, compared and sent as one of this realm is', () => {
  expect(decode(encode(foreign(VALUE)))).toStrictEqual(own);
  expect(toJson(foreign(VALUE))).toBe(toJson(own));
  expect(canonical(foreign(VALUE))).toBe(canonical(own));
  expect(structuredClone(new Serializers([]).pack(foreign(VALUE)))).toStrictEqual(own);
});

test.each(['new (class Money {})()', 'new (class Tally extends Map {})()', 'Promise.resolve()'])(
  '%s of another realm is refused',
  (code) => {
    expect(() => encode(foreign(code))).toThrow(/An instance of \w+ cannot be stored/);
    expect(() => new Serializers([]).pack(foreign(code))).toThrow(/an instance of/);
  },
);

test('errors and promises of another realm are known', () => {
  expect(messageOf(foreign(`new TypeError('no')`))).toBe('TypeError: no');
  expect(messageOf(foreign(`({ message: 'no' })`))).toBe(`{ message: 'no' }`);
  expect(isUnreachable(foreign(`Object.assign(new Error(), { code: 'ECONNREFUSED' })`))).toBe(true);
  expect([foreign('Promise.resolve()'), foreign('({})')].map(isNativePromise)).toEqual([true, false]);
});

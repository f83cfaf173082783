import fc from 'fast-check';

const PIECES = [
  ...'an01u-+ "\'[]{},:\\/%.?#&\n\r\t\0\x1b\x7f\x9b\u2028\u202e\ufeff…é😀',
  ...[
    '\ud83d',
    '\udc00',
    '\\n',
    '%2F',
    '%0A',
    '..',
    'null',
    'true',
    'Infinity',
    '12n',
    '1e3',
    '[[1],[2]]',
    '{"$bigint":"1"}',
  ],
];
const part = fc.oneof(
  { weight: 6, arbitrary: fc.string({ unit: fc.constantFrom(...PIECES), maxLength: 4 }) },
  fc.oneof(fc.integer({ min: -2, max: 12 }), fc.double({ noNaN: true })).map((number) => number + 0),
  fc.oneof(fc.bigInt(-2n, 12n), fc.bigInt()),
  fc.constantFrom(null, true, false, Infinity, -Infinity),
);

/** Keys of every type, with text that looks like the others, or like part of a URL. */
export const anyKey = fc.oneof({ weight: 2, arbitrary: part }, fc.array(part, { maxLength: 3 }));

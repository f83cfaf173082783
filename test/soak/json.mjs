// Seeks a line on which the compiled parser of JSON Lines and JSON.parse differ. Shapes are made at random, and
// lines of them are tried as they are, with awkward values, and with a few bytes changed.
import assert from 'node:assert/strict';
import { isUtf8 } from 'node:buffer';
import fc from 'fast-check';
import { shapeOf } from '../../dist/connectors/files/jsonl/shape.js';
import { ShapeTree } from '../../dist/connectors/files/jsonl/tree.js';
import { load } from '../../dist/connectors/files/loaded.js';

const digits = (minLength, maxLength) =>
  fc.string({ unit: fc.constantFrom(...'00123456789'), minLength, maxLength });
const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(''));
const maybe = (text) => fc.oneof(fc.constant(''), text);
const list = (item, maxLength) => fc.array(item, { maxLength, size: 'max' });

const number = fc.oneof(
  { weight: 3, arbitrary: fc.integer().map(String) },
  {
    weight: 4,
    arbitrary: joined(
      maybe(fc.constant('-')),
      digits(1, 17).map((text) => String(BigInt(text))),
      maybe(joined(fc.constant('.'), digits(1, 20))),
    ),
  },
  fc.double({ noNaN: true, min: -1e15, max: 1e15 }).map(String),
  joined(fc.integer().map(String), fc.constantFrom('e', 'E', 'e+', 'e-', '.5E-'), digits(1, 3)),
  fc.constantFrom(
    ...'-0 -0.0 0e0 -0e-5 1.0 0.1 0.30000000000000004 999999999999999 9.999999999999999 4.9e-324 2e-324 1e400'.split(
      ' ',
    ),
    ...'1073741824 2147483648 -2147483649 9007199254740991 9007199254740992 -9007199254740993'.split(' '),
    '9007199254740991.5',
  ),
);

const ESCAPES = ['\\"', '\\\\', '\\/', '\\n', '\\b', '\\u0000', '\\u00e9', '\\ud83d', '\\uDE00', '\\u0022'];
const OTHER_SCRIPTS = [...'éÜ\u0080\u00a0\u2028\ufeff\ufffdܐ中😀'];
const plain = fc.constantFrom(...'abcxyz019 !#[]{},:\x7f');
const string = fc
  .oneof(
    list(plain, 30),
    list(fc.oneof(plain, fc.constantFrom(...OTHER_SCRIPTS)), 14),
    list(fc.oneof(plain, plain, fc.constantFrom(...ESCAPES, ...OTHER_SCRIPTS)), 14),
  )
  .map((units) => `"${units.join('')}"`);

const space = fc.constantFrom('', '', '', '', ' ', '\t', '  ');
const scalar = fc.oneof(number, number, string, string, fc.constantFrom('true', 'false', 'null'));
const value = fc.oneof(
  { weight: 6, arbitrary: scalar },
  list(joined(space, scalar, space), 3).map((items) => `[${items.join()}]`),
);

const NAMES = [
  ...['a', 'b', 'ab', 'abc', '', '0', '1', '10', '01', '-1', '4294967295', 'é', '😀', '\u2028'],
  ...[
    '__proto__',
    'constructor',
    'toString',
    'at',
    'v0',
    '${0}',
    '*/',
    "'",
    '`',
    '":fail(),"',
    '\\',
    '\n',
    '\0',
  ],
];
const name = fc.oneof(
  { weight: 6, arbitrary: fc.constantFrom(...NAMES).map((text) => JSON.stringify(text)) },
  fc.constantFrom('"\\u0061"', '"__proto_\\u005f"'),
  string,
);

/** A line with this in place of each value. */
const HOLE = '\0';
const { object, inner } = fc.letrec((tie) => ({
  inner: fc.oneof(
    { maxDepth: 3 },
    { weight: 6, arbitrary: fc.constant(HOLE) },
    tie('object'),
    list(tie('inner'), 3).map((items) => `[${items.join()}]`),
  ),
  object: list(joined(space, name, space, fc.constant(':'), space, tie('inner')), 5).map(
    (fields) => `{${fields.join()}}`,
  ),
}));
const template = joined(space, fc.oneof({ weight: 8, arbitrary: object }, inner), space);

/** What a change puts in: mostly bytes that mean something in JSON, and their neighbours. */
const byte = fc.oneof(
  { weight: 4, arbitrary: fc.constantFrom(...Buffer.from('"\\{}[],:.-+eE019/ \t\r\n\0\x1f!#ut')) },
  fc.integer({ min: 0, max: 127 }),
);
const change = fc.record({ at: fc.nat(9999), drop: fc.nat(2), put: list(byte, 2) });

/** Templates that begin alike, and what to make lines from. */
export const families = fc.record({
  templates: fc
    .tuple(template, list(fc.tuple(fc.boolean(), object), 3))
    .map(([first, others]) => [
      first,
      ...others.map(([isKin, other]) =>
        isKin && other !== '{}' ? first.replace(/(?<!\{)\}\s*$/, () => `,${other.slice(1)}`) : other,
      ),
    ]),
  values: fc.array(value, { minLength: 12, maxLength: 12 }),
  changes: fc.array(change, { minLength: 12, maxLength: 12 }),
  end: fc.constantFrom('\n', '\n', '\r\n'),
});

/** For each template: lines of it, and then those lines with a change. None has its end. */
export function linesOf({ templates, values, changes }) {
  let next = 0;
  const sound = templates.flatMap((text) =>
    values.map((_, i) => ((next = i), text.replaceAll(HOLE, () => values[next++ % values.length]))),
  );
  const changed = sound.flatMap((line, i) =>
    changes.flatMap(({ at, drop, put }) => {
      const bytes = Buffer.from(line);
      const from = (at + i) % (bytes.length + 1);
      const result = Buffer.concat([bytes.subarray(0, from), Buffer.from(put), bytes.subarray(from + drop)]);
      return isUtf8(result) ? [result.toString()] : [];
    }),
  );
  return { sound, changed };
}

/** Strict equality, with -0 and prototypes, and then the order of fields. */
export function assertSame(found, expected, line) {
  assert.deepStrictEqual(found, expected, `The values differ for ${JSON.stringify(line)}`);
  assert.equal(
    JSON.stringify(found),
    JSON.stringify(expected),
    `The order differs for ${JSON.stringify(line)}`,
  );
}

/** It goes by the text, since a repeated field can hide a number from the result. */
const hasHugeNumber = (line) =>
  (line.replace(/"(\\.|[^"\\])*"/g, '').match(/\d[\d.eE+-]*/g) ?? []).some((text) => Number(text) >= 2 ** 53);

// On Node 26.10 this finds a fault of JSON.parse itself: after the name "\\", it reads the name "\n" as that too.
/** Gives how many lines the compiled parser took, and how many it left. */
export function searchJson({ seed, runs }) {
  const counts = { taken: 0, changedAndTaken: 0, left: 0 };
  const property = fc.property(families, (family) => {
    const { templates, end } = family;
    const tree = new ShapeTree();
    for (const text of templates)
      assert.notEqual(tree.add(shapeOf(text.replaceAll(HOLE, '0') + end)), 'full');
    const readRows = tree.compile();
    const takes = (text) => {
      load(Buffer.from(text));
      const rows = [];
      const length = readRows(0, rows, 1);
      if (rows.length === 0) {
        assert.equal(length, 0);
        counts.left++;
        return false;
      }
      // A change may have put a line end in.
      const [line, lineEnd] = text.split(/(\r\n?|\n)/);
      assert.equal(length, Buffer.byteLength(line + lineEnd));
      assert.ok(!hasHugeNumber(line), `It took ${line}`);
      assertSame(rows[0], JSON.parse(line), line);
      counts.taken++;
      return true;
    };
    const { sound, changed } = linesOf(family);
    for (const line of sound) {
      // With one object for a shape, and no array to be a value or not, nothing else explains a miss.
      const isDue = templates.length === 1 && !templates[0].includes('[') && !hasHugeNumber(line);
      assert.ok(takes(line + end) || !isDue, `It left ${line}`);
      assert.ok(!takes(line), `It took ${line} without its end`);
    }
    for (const line of changed) if (takes(line + end)) counts.changedAndTaken++;
  });
  fc.assert(property, { seed, numRuns: runs });
  return counts;
}

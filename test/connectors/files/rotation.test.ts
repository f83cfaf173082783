// A writer, a rotator and a compressor work on one log, with reads and restarts between any two of their steps.
import * as fs from 'node:fs';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readLines } from '../../../src/connectors/files/index.ts';
import { tempDir } from '../../support/files.ts';
import { reader } from './harness.ts';

const NAMES = {
  numbered: () => 'app.log.1',
  dated: (n: number) => `app.log-2024010${n}`,
  inner: (n: number) => `app-2024-01-${10 + n}.log`,
  below: (n: number) => `old/app.log.${n}`,
  unrelated: (n: number) => `kept${n}`,
};

const action = fc.oneof(
  { weight: 4, arbitrary: fc.record({ do: fc.constant('append'), lines: fc.constantFrom(1, 3, 60) }) },
  {
    weight: 4,
    arbitrary: fc.record({
      do: fc.constant('read'),
      follow: fc.boolean(),
      anew: fc.boolean(),
      reads: fc.constantFrom(1, 2, Infinity, Infinity),
    }),
  },
  { weight: 3, arbitrary: fc.record({ do: fc.constant('rotate') }) },
  { weight: 3, arbitrary: fc.record({ do: fc.constant('compress') }) },
  { weight: 1, arbitrary: fc.record({ do: fc.constant('delete'), which: fc.nat() }) },
);

const scenario = fc.record({
  pattern: fc.constantFrom('plain', 'link', 'glob', 'sequence'),
  how: fc.constantFrom('rename', 'copy', 'copy under a writer'),
  naming: fc.constantFrom(...(Object.keys(NAMES) as (keyof typeof NAMES)[])),
  temporary: fc.constantFrom('.gz', '.tmp', '.gz.part'),
  actions: fc.array(action, { minLength: 4, maxLength: 30, size: 'max' }),
});

/** What the log held between two rotations. */
interface Part {
  name: string;
  readonly names: Set<string>;
  /** With how many notices had been given when each was written. */
  readonly lines: Map<string, number>;
  wasSeen: boolean;
}

async function play({
  pattern,
  how,
  naming,
  temporary,
  actions,
}: typeof scenario extends fc.Arbitrary<infer S> ? S : never) {
  const root = tempDir();
  const at = (name: string) => join(root, 'logs', name);
  fs.mkdirSync(at('old'), { recursive: true });
  fs.mkdirSync(join(root, 'links'));
  fs.symlinkSync(at('app.log'), join(root, 'links/shop.log'));
  const path = { plain: at('app.log'), link: join(root, 'links/shop.log') }[pattern as string] ?? at('app*');
  const make = () => readLines(path, pattern === 'sequence' ? { sequence: 'mtime' } : {});
  let source = make();
  const { run } = reader(() => ({ ...source, close() {} }));
  const [rows, notices, parts, old]: [string[], string[], Part[], Part[]] = [[], [], [], []];
  const begin = () =>
    parts[
      parts.push({
        name: 'app.log',
        names: new Set(['app.log', 'shop.log']),
        lines: new Map(),
        wasSeen: false,
      }) - 1
    ]!;
  const name = (part: Part, to: string) => part.names.add(basename((part.name = to)));
  let [live, written, rotations] = [begin(), 0, 0];
  const open = () => fs.openSync(at('app.log'), how === 'copy under a writer' ? 'w' : 'a');
  let writer = open();

  async function read(options: { follow: boolean; reads: number }) {
    const seen = await run({ ...options, limit: 25 });
    expect(seen.unreadable).toEqual([]);
    rows.push(...seen.rows);
    notices.push(...seen.notices);
    for (const part of parts) part.wasSeen ||= rows.some((row) => part.lines.has(row));
  }
  function* rotate() {
    for (const part of naming === 'numbered' ? old : []) {
      const next = part.name.replace(/\d+/, (n) => `${Number(n) + 1}`);
      fs.renameSync(at(part.name), at(next));
      name(part, next);
    }
    const to = NAMES[naming](++rotations);
    (how === 'rename' ? fs.renameSync : fs.copyFileSync)(at('app.log'), at(to));
    if (how !== 'rename') yield;
    name(live, to);
    old.push(live);
    live = begin();
    if (how !== 'rename') return fs.truncateSync(at('app.log'));
    fs.closeSync(writer);
    writer = open();
  }
  function* compress() {
    const part = old.find(({ name }) => !name.endsWith('.gz'));
    if (!part) return;
    const [from, bytes] = [part.name, gzipSync(fs.readFileSync(at(part.name)))];
    for (const size of [2, bytes.length >> 1, bytes.length]) {
      fs.writeFileSync(at(from + temporary), bytes.subarray(0, size));
      yield;
    }
    fs.renameSync(at(from + temporary), at(`${from}.gz`));
    yield;
    fs.rmSync(at(from));
    name(part, `${from}.gz`);
  }
  let busy: { kind: string; steps: Generator } | undefined;
  const finish = () => (busy = void [...(busy?.steps ?? [])]);

  for (const step of actions) {
    if (step.do === 'read') {
      if (step.anew) source = make();
      await read(step);
    } else if (step.do === 'append') {
      // What is written between a copy and its truncation is lost without a trace.
      if (busy?.kind === 'rotate') finish();
      const lines = Array.from({ length: step.lines }, () => `${++written} ${'request served '.repeat(5)}`);
      for (const line of lines) live.lines.set(line, notices.length);
      fs.writeSync(writer, lines.map((line) => `${line}\n`).join(''));
    } else if (step.do === 'delete') {
      finish();
      // So is a file of which no run has read anything.
      const part = old[step.which % old.length];
      if (part?.wasSeen) fs.rmSync(at(old.splice(old.indexOf(part), 1)[0]!.name));
    } else {
      if (busy?.kind !== step.do) finish();
      const isFound =
        live.wasSeen ||
        (path.endsWith('*')
          ? NAMES[naming](1).startsWith('app')
          : naming !== 'unrelated' && parts.some((part) => part.wasSeen));
      if (step.do === 'rotate' && !busy && !isFound) continue;
      busy ??= { kind: step.do, steps: step.do === 'rotate' ? rotate() : compress() };
      if (busy.steps.next().done) busy = undefined;
    }
  }
  finish();
  await read({ follow: false, reads: Infinity });
  fs.closeSync(writer);

  const got = new Set(rows);
  expect(rows.length - got.size, 'doubled').toBe(0);
  expect(rows.filter((row) => !parts.some(({ lines }) => lines.has(row)))).toEqual([]);
  for (const part of parts) {
    for (const [line, since] of part.lines) {
      if (got.has(line)) continue;
      const isThere = part === live || old.includes(part);
      expect(isThere && (part.wasSeen || path.endsWith('*')), `line ${line} could have been read`).toBe(
        false,
      );
      const told = notices.slice(since).filter((text) => /lost|rotated away/.test(text));
      expect(
        told.some((text) => [...part.names].some((one) => text.includes(one))),
        `line ${line}`,
      ).toBe(true);
    }
  }
}

test('every line is read once, or a notice names its file', async () => {
  const numRuns = Number(process.env.ROTATIONS ?? (process.env.FULL ? 600 : 40));
  await fc.assert(fc.asyncProperty(scenario, play), { seed: Number(process.env.SEED ?? 19), numRuns });
}, 900_000);

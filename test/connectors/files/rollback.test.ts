import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readCsv, readLines } from '../../../src/connectors/files/index.ts';
import { tempDir } from '../../support/files.ts';
import { reader } from './harness.ts';

const linesOf = (text: string) => text.split('\n').slice(0, -1);

describe.each([
  ['list.txt', {}, 'in place'],
  ['list.txt', {}, 'by rename'],
  ['*.txt', {}, 'in place'],
  ['*.txt', { sequence: 'name' }, 'by rename'],
] as const)('%s %j, saved %s', (pattern, options, how) => {
  function setUp(more = {}, read: any = readLines) {
    const dir = tempDir();
    const [path, draft] = [join(dir, 'list.txt'), join(dir, 'draft')];
    function save(text: string) {
      fs.writeFileSync(how === 'in place' ? path : draft, text);
      if (how === 'by rename') fs.renameSync(draft, path);
    }
    return { path, save, ...reader(() => read(join(dir, pattern), { ...options, ...more })) };
  }

  test.each([
    ['a bootstrap source', {}, true],
    [`edited: 'reread'`, { edited: 'reread' }, false],
  ])('under %s, every change of version is read, and only once', async (_, more, bootstrap) => {
    const { path, save, run, rows } = setUp(more);
    const [a, b, c] = ['a1\na2\n', 'b1\nb2\n', 'c1\n'];
    const seen = new Set<string>();
    for (const text of [a, b, a, b, c, a, b, a]) {
      save(text);
      const { rows, notices } = await run({ bootstrap, limit: 1, restart: true });
      expect(rows).toEqual(linesOf(text));
      expect(/list\.txt has gone back.*read again/.test(notices.join())).toBe(seen.has(text));
      seen.add(text);
      expect(await run({ bootstrap })).toMatchObject({ rows: [], notices: [] });
    }
    fs.copyFileSync(path, `${path}.1`);
    save(`${a}a3\n`);
    expect(await rows({ bootstrap })).toEqual(['a3']);
    expect(await rows({ bootstrap })).toEqual([]);
  });

  test('otherwise no row counts twice, and a notice names the file', async () => {
    const { save, run, rows } = setUp();
    for (const text of ['a\n', 'b\n']) {
      save(text);
      await rows();
    }
    save('a\nmore\n');
    expect(await run()).toMatchObject({
      rows: ['more'],
      notices: [expect.stringMatching(/list\.txt has gone back.*those lines are not read again/)],
    });
  });

  test('a file that starts like an earlier one without rows is not rolled back', async () => {
    const { save, run } = setUp({ columns: { k: 'string', v: 'number' } }, readCsv);
    const got: unknown[] = [];
    for (const body of ['', 'a,1\n', '', 'b,2\n', 'b,2\n', 'c,3\n']) {
      save(body === 'a,1\n' ? `v,k\n1,a\n` : `k,v\n${body}`);
      const { rows, notices } = await run();
      got.push(...rows.map((row: any) => row.v));
      expect(notices.join()).not.toMatch(/gone back/);
    }
    expect(got).toEqual([1, 2, 3]);
  });
});

describe.each([
  ['app.log', {}],
  ['app.log*', {}],
  ['app.log*', { sequence: 'mtime' }],
] as const)('%s %j', (pattern, options) => {
  test.each(['rename', 'copy'])('rotation by %s is never taken for a rollback', async (how) => {
    const dir = tempDir();
    const at = (suffix = '') => join(dir, `app.log${suffix}`);
    const { run } = reader(() => readLines(join(dir, pattern), options));
    for (let day = 0; day < 6; day++) {
      const lines = ['started', `a${day}`, `b${day}`, `c${day}`];
      fs.writeFileSync(at(), `${lines.join('\n')}\n`);
      const { rows, notices } = await run({ bootstrap: day % 2 === 0 });
      expect(rows).toEqual(lines);
      expect(notices.join()).not.toMatch(/gone back/);
      if (day > 0) fs.renameSync(at('.1'), at('.2'));
      (how === 'rename' ? fs.renameSync : fs.copyFileSync)(at(), at('.1'));
    }
  });
});

import { appendFileSync, readdirSync, readFileSync, renameSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { readJsonl, writeJsonl } from '../../../src/connectors/files/index.ts';
import { tempDir } from '../../support/files.ts';
import { fileWith, readAll, writer } from './harness.ts';

function setUp() {
  const path = join(tempDir(), 'new', 'folder', 'out.jsonl');
  return { path, text: (file = path) => readFileSync(file, 'utf8'), ...writer(() => writeJsonl(path)) };
}

test('makes its folders, appends across runs and leaves nothing else behind', async () => {
  const { path, run, text } = setUp();
  await run([[1, 2], [3]]);
  await run([[{ a: 'é' }]]);
  expect(text()).toBe('1\n2\n3\n{"a":"é"}\n');
  expect(readdirSync(dirname(path))).toEqual(['out.jsonl']);
});

test('a write torn at any byte is completed, with every row once', async () => {
  const whole = '"a"\n"bé"\n"c"\n"d"\n';
  for (let length = 4; length <= Buffer.byteLength(whole); length++) {
    const { path, run, text } = setUp();
    await run([['a']]);
    await run([['bé', 'c'], ['d']], { crash: true });
    truncateSync(path, length);
    await run([['bé', 'c'], ['d']]);
    expect(text()).toBe(whole);
  }
});

test('a first delivery that was never recorded is recognised as its own', async () => {
  const { run, text } = setUp();
  await run([[1, 2]], { crash: true });
  await run([[1, 2], [3]]);
  expect(text()).toBe('1\n2\n3\n');
});

test('zeros left by a power cut are filled in', async () => {
  const { path, run, text } = setUp();
  await run([[1]]);
  appendFileSync(path, '2\0\0\0');
  await run([[22, 3]]);
  expect(text()).toBe('1\n22\n3\n');
});

test('skips a txid that it has recorded', async () => {
  const { run, text, state } = setUp();
  await run([[1], [2]]);
  state.txid = 1;
  await run([[2], [3]]);
  expect(text()).toBe('1\n2\n3\n');
});

test('refuses a file that it did not write, as after the state is deleted', async () => {
  const { path, run, text } = setUp();
  await run([['a']]);
  await expect(writer(() => writeJsonl(path), 'two').run([['b']])).rejects.toMatchObject({
    code: 'OUTPUT_EXISTS',
  });
  expect(text()).toBe('"a"\n');
  expect(readdirSync(dirname(path))).toEqual(['out.jsonl']);
});

test.each(['1\n2\nnote\n', '1\n', '7\n8\n'])(
  'leaves a file alone that someone changed to %j',
  async (edited) => {
    const { path, run, text } = setUp();
    await run([[1, 2]]);
    writeFileSync(path, edited);
    await expect(run([[3]])).rejects.toMatchObject({ code: 'OUTPUT_CHANGED' });
    expect(text()).toBe(edited);
  },
);

test('the advice for a changed file works', async () => {
  const { path, run, text } = setUp();
  await run([[1]]);
  appendFileSync(path, 'note\n');
  await expect(run([[2]])).rejects.toThrow(/Move it away/);
  renameSync(path, `${path}.old`);
  await run([[2]]);
  expect([text(`${path}.old`), text()]).toEqual(['1\nnote\n', '2\n']);
});

test('an output moved away or emptied goes on in a new file, between runs or during one', async () => {
  const { path, run, text } = setUp();
  await run([[1]]);
  renameSync(path, `${path}.0`);
  let n = 0;
  await run([[2], [3]], { between: () => renameSync(path, `${path}.${++n}`) });
  expect([0, 1, 2].map((i) => text(`${path}.${i}`))).toEqual(['1\n', '2\n', '3\n']);
  await run([[4], [5]], { between: () => text() === '4\n' && truncateSync(path) });
  expect(text()).toBe('5\n');
});

test('a delivery torn by a crash is finished in the file that was renamed since', async () => {
  const { path, run, text } = setUp();
  await run([[1]]);
  await run([[22, 33]], { crash: true });
  truncateSync(path, 6);
  renameSync(path, `${path}.1`);
  await run([[22, 33], [4]]);
  expect([text(`${path}.1`), text()]).toEqual(['1\n22\n33\n', '4\n']);
});

test('two sinks cannot share a file', async () => {
  const { path, run } = setUp();
  let second: Promise<unknown> | undefined;
  const between = () =>
    void (second ??= writer(() => writeJsonl(path))
      .run([[9]])
      .catch((error) => error));
  await run([[1], [2]], { between });
  expect(await second).toMatchObject({ code: 'OUTPUT_LOCKED' });
});

test('names what is wrong with a path', async () => {
  const to = (path: string) => writer(() => writeJsonl(path)).run([[1]]);
  await expect(to(tempDir())).rejects.toThrow(/it is a folder/);
  await expect(to(join(fileWith(''), 'out.jsonl'))).rejects.toThrow(/a part of the path is a file/);
  await expect(to(join(tempDir(), 'out.jsonl.gz'))).rejects.toThrow(/not compressed/);
  await expect(to('')).rejects.toThrow(/needs the path of a file/);
});

test('writes what JSON cannot hold without changing it', async () => {
  const { path, run, text } = setUp();
  const row = {
    id: 2n ** 64n + 1n,
    at: new Date(0),
    n: [NaN],
    tags: new Set(['a']),
    none: undefined,
    $date: 1,
  };
  await run([[row]]);
  expect(text()).toBe(
    '{"id":18446744073709551617,"at":"1970-01-01T00:00:00.000Z","n":[{"$number":"NaN"}],"tags":{"$set":["a"]},"$date":1}\n',
  );
  expect((await readAll(readJsonl(path))).rows[0].id).toBe(row.id);
});

/** An output that holds 1, 2 and 3, and a state restored to when it held 1. */
async function restored() {
  const { path, run, text, state } = setUp();
  await run([[1]]);
  const savepoint = { mark: state.mark, txid: state.txid };
  await run([[2], [3]]);
  const after = writer(() => writeJsonl(path), 'two');
  Object.assign(after.state, savepoint);
  return { path, text, run: after.run };
}

test('after a restore, a new file gets all later rows though the old one lies beside it', async () => {
  const { path, run, text } = await restored();
  renameSync(path, `${path}.1`);
  await run([[2], [3], [4]]);
  expect([text(`${path}.1`), text()]).toEqual(['1\n2\n3\n', '2\n3\n4\n']);
});

test('a restored run that has not caught up with the old file does not follow it either', async () => {
  const { path, run, text } = await restored();
  await run([[2]]);
  renameSync(path, `${path}.1`);
  await run([[3], [4]]);
  expect(text()).toBe('3\n4\n');
});

test('a delivery torn after a restore is finished in the renamed file', async () => {
  const { path, run, text } = await restored();
  await run([[2], [3]]);
  await run([[4, 5]], { crash: true });
  truncateSync(path, 8);
  renameSync(path, `${path}.1`);
  await run([[4, 5], [6]]);
  expect([text(`${path}.1`), text()]).toEqual(['1\n2\n3\n4\n5\n', '6\n']);
});

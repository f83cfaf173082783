import { inspect } from 'node:util';
import { unzipSync } from 'fflate';
import { writeFiles } from 'leister';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { addressOf } from '../../../src/connectors/lake/targets/address.ts';
import { opened, range, rowsIn, runOf, stagedIn } from '../../connectors/lake/support.ts';
import { targetSuite } from './target-suite.ts';
import { workspace } from '../../e2e/workspace.ts';
import { startS3 } from '../servers/s3.mjs';
import { slowSuite } from './slow-suite.ts';

let server: Awaited<ReturnType<typeof startS3>>;
beforeAll(async () => void (server = await startS3()));
afterAll(() => server?.stop());
afterEach(() => void vi.unstubAllEnvs());

targetSuite('S3', () => server.newFolder());
slowSuite(() => server.newFolder());

const refusalOf = (url: string) => runOf(writeFiles(url, { format: 'csv' }), [[1]]).catch((error) => error);

test('more deliveries than one listing holds make one file, at the endpoint of the environment', async () => {
  const folder = server.newFolder();
  const run = await opened(writeFiles(folder.url.split('?')[0], { format: 'jsonl' }));
  await run.write(...range(1005).map((n) => [n]));
  await run.end();
  expect(await rowsIn(folder)).toEqual(range(1005));
  expect(await stagedIn(folder)).toEqual([]);
});

test('an upload in parts replaces nothing, and leaves nothing when its bytes fail', async () => {
  const folder = server.newFolder();
  const target = await addressOf(folder.url).open();
  const twoParts = Buffer.alloc(16 << 20, 'a');
  expect(await target.put('x', [twoParts], '')).toBe(true);
  expect(await target.put('x', [twoParts, Buffer.from('b')], '')).toBe(false);
  const gone = new Error('gone');
  const failing = (function* () {
    yield twoParts;
    throw gone;
  })();
  await expect(target.put('y', failing, '')).rejects.toBe(gone);
  target.close();
  expect(await folder.list()).toEqual(['x']);
  expect((await folder.read('x')).equals(twoParts)).toBe(true);
  expect((await server.client.listMultipartUploads({ Bucket: 'lake' })).Uploads ?? []).toEqual([]);
});

test.for<[string, Record<string, string>, RegExp]>([
  [
    'a wrong secret',
    { AWS_SECRET_ACCESS_KEY: 'hunter2-wrong' },
    /403 SignatureDoesNotMatch.*Check the credentials/,
  ],
  ['no right to write', { AWS_ACCESS_KEY_ID: 'READER7Q2' }, /403 AccessDenied/],
  ['no credentials', { AWS_ACCESS_KEY_ID: '', AWS_SECRET_ACCESS_KEY: '' }, /Set AWS_ACCESS_KEY_ID/],
])('%s stops the run, with no secret in the error', async ([, env, message]) => {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  const error = await refusalOf(server.newFolder().url);
  expect(error).toMatchObject({ code: 'OUTPUT_UNWRITABLE', message: expect.stringMatching(message) });
  expect(inspect(error, { depth: null })).not.toMatch(/hunter2|7Q2/);
});

test('a wrong URL stops the run', async () => {
  const { endpoint } = server;
  const wrong = {
    [`s3://no-such-bucket/a?endpoint=${endpoint}`]: /s3:\/\/no-such-bucket\/a: there is no such bucket/,
    [`s3://me:hunter2@lake/a?endpoint=${endpoint}`]: /Credentials come from the environment/,
    [`s3://lake/a?endpoint=${endpoint.replace('http://', '')}`]: /endpoint of writeFiles must be a URL/,
    [`s3://lake/a?endpoint=${endpoint.replace('http', 'https')}`]: /Check the endpoint/,
  };
  for (const [url, message] of Object.entries(wrong)) {
    const error = await refusalOf(url);
    expect(error.message).toMatch(message);
    expect(error.message).not.toContain('hunter2');
  }
});

test('a Storm jar has the client, and takes the URL for no path on the Supervisors', async () => {
  const { path } = workspace({
    'program.mjs': `import { pipeline, readLines, writeFiles } from 'leister';
      export default pipeline('jar', (p) => {
        p.source('text', readLines('/mnt/in.txt')).sink('out', writeFiles('${server.newFolder().url}', { format: 'csv' }));
      });`,
  });
  const { checkProgram } = await import('../../../dist/run/storm/package.js');
  const checked = await checkProgram(path('program.mjs'), { state: 'postgres://127.0.0.1/db' });
  const { jar, notices } = await checked.pack();
  expect(Object.keys(unzipSync(jar))).toContain('resources/node_modules/@aws-sdk/client-s3/package.json');
  expect(notices[0]).toBe('Every Supervisor must see the same files at /mnt/in.txt.');
});

test('a server that is down is unreachable', async () => {
  await server.processes.SeaweedFS.kill();
  expect(await refusalOf(server.newFolder().url)).toMatchObject({ code: 'UNREACHABLE' });
});

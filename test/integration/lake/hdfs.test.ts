import { inspect } from 'node:util';
import { writeFiles } from 'leister';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { rowsIn, runOf } from '../../connectors/lake/support.ts';
import { targetSuite } from './target-suite.ts';
import { startHdfs } from '../servers/hdfs.mjs';
import { slowSuite } from './slow-suite.ts';

let server: Awaited<ReturnType<typeof startHdfs>>;
beforeAll(async () => void (server = await startHdfs()));
afterAll(() => server?.stop());

targetSuite('HDFS', () => server.newFolder());
slowSuite(() => server.newFolder());

const refusalOf = (url: string) => runOf(writeFiles(url, { format: 'csv' }), [[1]]).catch((error) => error);

test('without a user in the URL, HADOOP_USER_NAME is the user', async () => {
  const folder = server.newFolder();
  vi.stubEnv('HADOOP_USER_NAME', 'alice');
  await runOf(writeFiles(folder.url.replace('alice@', ''), { format: 'jsonl' }), [[1]]);
  expect(await rowsIn(folder)).toEqual([1]);
});

test('a wrong URL stops the run, with no token in the error', async () => {
  const { web, rpc } = server;
  const wrong = {
    [`webhdfs://bob@${web}/bobs`]: /Permission denied: user=bob/,
    [`webhdfs://alice@${web}/ready/below`]: /ready/,
    [`webhdfs://alice@${web}/a:b`]: /Invalid/,
    [`webhdfs://${web}/a?delegation=hunter2`]: /the server answered/,
    [`webhdfs://alice@${rpc}/a`]: /NameNode's HTTP port/,
    [`swebhdfs://alice@${web}/a`]: /NameNode's HTTP port/,
  };
  for (const [url, message] of Object.entries(wrong)) {
    const error = await refusalOf(url);
    expect(error, url).toMatchObject({ code: 'OUTPUT_UNWRITABLE', message: expect.stringMatching(message) });
    expect(inspect(error, { depth: null })).not.toContain('hunter2');
  }
});

test.for(['DataNode', 'NameNode'])('a %s that is down is unreachable', async (name) => {
  await server.processes[name].kill();
  expect(await refusalOf(server.newFolder().url)).toMatchObject({ code: 'UNREACHABLE' });
});

// What `submit` does before it needs a cluster. The rest is in test/storm/commands.test.ts.
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parseAddresses } from '../../src/hosts/storm/nimbus/address.ts';
import { Nimbus } from '../../src/hosts/storm/nimbus/nimbus.ts';
import { lastReport } from '../../src/hosts/storm/nimbus/reports.ts';
import { formatOutcome } from '../../src/hosts/storm/outcome.ts';
import { leister } from '../support/cli.ts';
import { root, tempDir } from '../support/files.ts';

// Built, because a user's module is loaded against the built package.
const { checkProgram } = await import(join(root, 'dist/run/storm/package.js'));

const state = 'postgres://app:s3cret@127.0.0.1/streams';
const counting = (source: string, rest = '', name = 'counting') => `
  import { pipeline, readLines, pushSource, writeJsonl, count } from 'leister';
  export default pipeline('${name}', (p) => {
    p.source('text', ${source}).groupBy((line) => line).persistentAggregate('counts', count())${rest};
  });`;
const fine = counting(`readLines('/mnt/in.txt')`);

function write(text: string, name = 'program.mjs') {
  const path = join(tempDir(), name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

async function serve(onSocket: (socket: Socket) => void) {
  const server = createServer((socket) => onSocket(socket.on('error', () => {}))).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { server, host: '127.0.0.1', port: (server.address() as AddressInfo).port };
}

describe('refusals', () => {
  test.each([
    ['no state', fine, { state: undefined }, 'Give a shared store'],
    ['Redis', fine, { state: 'redis://127.0.0.1:1' }, 'Redis is not supported there'],
    ['a SQLite file', fine, { state: 'state/a.db' }, 'cannot share a SQLite file'],
    [
      'a relative input',
      counting(`readLines('in.txt')`),
      {},
      'readLines is given the relative path "in.txt"',
    ],
    ['a path under ~', counting(`readLines(p.arg('in'))`), { args: { in: '~/a' } }, 'relative path "~/a"'],
    [
      'a relative output in a wrapped sink',
      counting(
        `readLines('/mnt/in.txt')`,
        `.newValues().sink('out', ((inner) => ({ write: (...all) => inner.write(...all) }))(writeJsonl('out.jsonl')))`,
      ),
      {},
      'writeJsonl is given the relative path "out.jsonl"',
    ],
    ['pushSource', counting('pushSource()'), {}, 'The source "text" is a pushSource'],
    ["the program's name", counting(`readLines('/a')`, '', 'in/out (€)'), {}, 'Give --name'],
    ['a given name', fine, { name: 'v1.2' }, '"v1.2" cannot name a topology'],
    ['no default export', 'export const a = 1;', {}, 'neither a pipeline nor a topology'],
  ])('%s', async (_, text, options, reason) => {
    await expect(checkProgram(write(text), { state, ...options })).rejects.toThrow(reason);
  });

  test("a pipeline's flag with a topology", async () => {
    const file = write(`import { TopologyBuilder } from 'leister/core';
      const builder = new TopologyBuilder();
      builder.setSpout('idle', () => ({ nextTuple() {} }));
      export default builder.createTopology();`);
    await expect(checkProgram(file, { batchSize: 5 })).rejects.toThrow('--batch-size is for pipelines');
  });

  test('the command refuses before it connects, and shows no password', async () => {
    let connections = 0;
    const { port } = await serve((socket) => (connections++, socket.destroy()));
    const mistyped = state.replace('://', ':/');
    const done = await leister(['submit', write(fine), '--nimbus', `127.0.0.1:${port}`, '--state', mistyped]);
    expect(done).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('--state must be') });
    expect(done.stderr).not.toContain('s3cret');
    expect(connections).toBe(0);
  });
});

test('an input that this machine cannot read is warned of, and not refused', async () => {
  const folder = dirname(write('a', 'in.txt'));
  const paths = ['in.txt', '*.txt', 'typo.txt', '*.csv', '.'].map((name) => join(folder, name));
  const file = write(`import { pipeline, readLines, writeJsonl } from 'leister';
    export default pipeline('copy', (p) => {
      ${JSON.stringify(paths)}.forEach((path, i) =>
        p.source('in' + i, readLines(path)).sink('out' + i, writeJsonl(${JSON.stringify(folder)} + '/out' + i)));
    });`);
  const { notices } = await (await checkProgram(file, { state, external: ['pg', 'better-sqlite3'] })).pack();
  expect(notices.filter((notice: string) => notice.startsWith('WARNING'))).toEqual([
    expect.stringContaining(`${paths[2]} does not exist.`),
    expect.stringContaining(`No file matches ${paths[3]}.`),
    expect.stringContaining('it is a folder'),
  ]);
});

describe('finding Nimbus', () => {
  test('addresses', () => {
    expect(parseAddresses('a, b-1.example:7000,[::1]:1')).toEqual([
      { host: 'a', port: 6627 },
      { host: 'b-1.example', port: 7000 },
      { host: '::1', port: 1 },
    ]);
    for (const text of ['a:0', 'a:65536', 'a,', ':1', 'http://a:1', state]) {
      expect(() => parseAddresses(text)).toThrow(/^--nimbus takes HOST:PORT(?!.*s3cret)/);
    }
  });

  test('each address that fails is named, with its cause', async () => {
    const web = await serve((socket) => socket.end('HTTP/1.1 400 Bad Request\r\n\r\n'));
    const rude = await serve((socket) => socket.destroy());
    const gone = await serve(() => {});
    await once(gone.server.close(), 'close');
    const seeds = [web, rude, gone].map(({ host, port }) => ({ host, port }));
    const error = await Nimbus.connect(seeds).catch((thrown) => thrown);
    expect(error.message.split('\n')).toEqual([
      expect.stringContaining(`127.0.0.1:${web.port} is not Nimbus`),
      expect.stringContaining(`127.0.0.1:${rude.port}: it closed the connection`),
      expect.stringContaining(`127.0.0.1:${gone.port}: nothing listens there`),
    ]);
  });
});

describe("a topology's last report", () => {
  const reported = (text: string, ageSecs: number, uptimeSecs: number) => ({
    component: 'c',
    text: `java.lang.Exception: Shell Process Exception: ${text}\n\tat org.apache.storm.X(X.java:1)\n`,
    timeMs: -ageSecs * 1000,
    ageSecs,
    uptimeSecs,
  });
  const stopped = formatOutcome({ kind: 'stopped', message: 'It threw.' });

  test('the end of the run outranks a later error, until the task is restarted', () => {
    const after = (uptimeSecs: number) =>
      lastReport([
        reported('older', 900, uptimeSecs),
        reported(stopped, 600, uptimeSecs),
        reported('later', 5, uptimeSecs),
      ]);
    expect(after(1000)).toMatchObject({ kind: 'stopped', message: 'It threw.' });
    expect(after(60)).toMatchObject({ kind: 'error', message: 'later' });
  });

  test('it holds no password', () => {
    expect(lastReport([reported(`Cannot use ${state}`, 1, 1)])?.message).toBe(
      'Cannot use postgres://app:***@127.0.0.1/streams',
    );
  });
});

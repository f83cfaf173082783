// docs/redis.md and its reference are true of a real server.
import { expect, test } from 'vitest';
import { blocksOf, fileNameOf, stepsOf, textOf } from '../../docs/manual.ts';
import { workspace } from '../../e2e/workspace.ts';
import { sharedServer, userUrl } from './support.ts';

const PAGE = 'docs/redis.md';
const server = sharedServer();

/** The rules in one row of the page's table. */
function rulesFor(use: string) {
  const row = textOf('docs/reference/redis.md')
    .split('## ACL rules')[1]
    .split('\n')
    .find((line) => line.startsWith(`| ${use} |`))!;
  return /`(~.*)`/
    .exec(row)![1]
    .replace('\\|', '|')
    .replace('STREAM', 'payments')
    .replace('NAMESPACE', 'leister');
}

test('the example prints what is shown, for users with no more rights than the page asks for', async () => {
  const [program, session] = blocksOf(PAGE);
  const [source, sink, state, reader] = await Promise.all(
    [
      rulesFor('`readRedisStream`'),
      `~balance:* ${rulesFor('`writeRedis`')}`,
      rulesFor('`--state`'),
      rulesFor('Reading state only'),
    ].map((rules) => userUrl(server, rules)),
  );
  const text = program.text
    .replace('readRedisStream({ url', `readRedisStream({ url: '${source}'`)
    .replace('writeRedis({ url', `writeRedis({ url: '${sink}'`);
  const w = workspace({ [fileNameOf(program)]: text });
  for (const { command, shown } of stepsOf(session)) {
    const [name, ...args] = command.replaceAll("'", '').replace('redis://localhost', state).split(' ');
    if (name === 'leister') await w.ok(...args);
    else expect([await server.send(...args)], command).toEqual(shown);
  }
  await w.ok('savepoint', 'saved.db', '--state', state);
  await w.ok('run', fileNameOf(program), '--state', state, '--from', 'saved.db', '--overwrite');
  expect(await w.rows('query', 'cents', '--state', reader)).toEqual([{ key: 'ann', value: 350 }]);
});
